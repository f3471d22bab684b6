//! The forms in which a caller gives a field's value, a key, or part of one.
//!
//! A number or a `None` fits only one implementation for any field type, so that it needs no annotation.

use std::ops::{Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use super::field::{Field, Storable, Unfit};
use crate::schema::value::{ToValue, Values};

/// A value for a field of type `F`: an `F` or a reference to one, `&str` for a `String`, and `&[u8]` for a `Vec<u8>`.
/// For an `Option`, it is also any of those without the `Some`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a value for a field of type `{F}`", label = "wrong type")]
pub trait AsField<F> {
    #[doc(hidden)]
    fn to_stored(&self) -> Result<impl ToValue, Unfit>;
}

/// A whole key of type `K`: one [`AsField`] value, or a tuple of them, or a reference to that tuple.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a key of type `{K}`", label = "wrong type of key")]
pub trait Key<K> {
    #[doc(hidden)]
    fn key_values(&self) -> Result<impl Values, Unfit>;
}

/// Values for the next columns of an index, which are `First` and then the tuple `Others`. It is written as a [`Key`]
/// is, and may stop short.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not fit the next columns of the index, which are `{First}` and then `{Others}`",
    label = "wrong type of key"
)]
pub trait Prefix<First, Others> {
    /// The columns that are left after these.
    type Rest;

    #[doc(hidden)]
    const LEN: usize;
    #[doc(hidden)]
    fn prefix_values(&self) -> Result<impl Values, Unfit>;
}

/// A tuple of the types of an index's columns, with at least one.
#[diagnostic::on_unimplemented(message = "the index has no more columns", label = "every column is already fixed")]
pub trait Parts {
    /// The first column's type.
    type First: Storable;
    /// The tuple of the others.
    type Others;
}

/// Implements the three traits for each `[generics] form => field`, given the value that it stores.
macro_rules! forms {
    (|$this:ident| $stored:expr, $([$($generics:tt)*] $form:ty => $field:ty),+ $(,)?) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> AsField<$field> for $form {
            #[inline(always)]
            fn to_stored(&self) -> Result<impl ToValue, Unfit> {
                let $this = self;
                $stored
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Key<$field> for $form {
            #[inline(always)]
            fn key_values(&self) -> Result<impl Values, Unfit> {
                AsField::<$field>::to_stored(self).map(|value| (value,))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<Others, $($generics)*> Prefix<$field, Others> for $form {
            type Rest = Others;

            const LEN: usize = 1;

            #[inline(always)]
            fn prefix_values(&self) -> Result<impl Values, Unfit> {
                Key::<$field>::key_values(self)
            }
        }
    )+};
}

forms!(|it| F::encode(it), [F: Storable<Value = F>] F => F, [F: Storable<Value = F>] &F => F);
forms!(|it| F::store(it), [F: Field] F => Option<F>, [F: Field] &F => Option<F>);
forms!(
    |it| Ok(it),
    [] &str => String, [] &&str => String, [] &str => Option<String>,
    [] &[u8] => Vec<u8>, [const N: usize] &[u8; N] => Vec<u8>, [const N: usize] &[u8] => [u8; N],
    [] &[u8] => Option<Vec<u8>>, [const N: usize] &[u8; N] => Option<Vec<u8>>,
);

#[diagnostic::do_not_recommend]
impl<F: Storable, Q: AsField<F>> Key<F> for (Q,) {
    #[inline(always)]
    fn key_values(&self) -> Result<impl Values, Unfit> {
        self.0.to_stored().map(|value| (value,))
    }
}

/// Implements the traits for the tuple of these members, each a name, a form and a field, and for every shorter one.
macro_rules! tuples {
    ($a:ident $QA:ident $A:ident) => {
        impl<$A: Storable> Parts for ($A,) {
            type First = $A;
            type Others = ();
        }

        #[diagnostic::do_not_recommend]
        impl<$A, Others, $QA: AsField<$A>> Prefix<$A, Others> for ($QA,) {
            type Rest = Others;

            const LEN: usize = 1;

            #[inline(always)]
            fn prefix_values(&self) -> Result<impl Values, Unfit> {
                self.0.to_stored().map(|value| (value,))
            }
        }
    };
    ($a:ident $QA:ident $A:ident $($b:ident $QB:ident $B:ident)+) => {
        impl<$A: Storable, $($B),+> Parts for ($A, $($B),+) {
            type First = $A;
            type Others = ($($B,)+);
        }

        tuples!(@forms [] $a $QA $A $($b $QB $B)+);
        tuples!(@forms [&] $a $QA $A $($b $QB $B)+);
        tuples!($($b $QB $B)+);
    };
    (@forms [$($reference:tt)?] $a:ident $QA:ident $A:ident $($b:ident $QB:ident $B:ident)+) => {
        #[diagnostic::do_not_recommend]
        impl<$A, $($B,)+ $QA: AsField<$A>, $($QB: AsField<$B>),+> Key<($A, $($B),+)>
            for $($reference)? ($QA, $($QB),+)
        {
            #[inline(always)]
            fn key_values(&self) -> Result<impl Values, Unfit> {
                let ($a, $($b),+) = self;
                Ok(($a.to_stored()?, $($b.to_stored()?),+))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$A, Others, $($B,)+ $QA: AsField<$A>, $($QB: AsField<$B>),+> Prefix<$A, Others>
            for $($reference)? ($QA, $($QB),+)
        where
            Others: Split<{ [$(stringify!($b)),+].len() }, Head = ($($B,)+)>,
        {
            type Rest = Others::Tail;

            const LEN: usize = 1 + [$(stringify!($b)),+].len();

            #[inline(always)]
            fn prefix_values(&self) -> Result<impl Values, Unfit> {
                Key::<($A, $($B),+)>::key_values(self)
            }
        }
    };
}

tuples!(
    a QA A b QB B c QC C d QD D e QE E f QF F g QG G h QH H i QI I j QJ J k QK K l QL L m QM M n QN N o QO O p QP P
);

/// A tuple, as that of its first `N` members and that of the rest.
pub trait Split<const N: usize> {
    type Head;
    type Tail;
}

/// Implements `Split` at every place in the tuple of these members, and in every shorter one.
macro_rules! splits {
    () => {};
    ($first:ident $($rest:ident)*) => {
        splits!(@at [$first] $($rest)*);
        splits!($($rest)*);
    };
    (@at [$($head:ident)+] $($tail:ident)*) => {
        impl<$($head,)+ $($tail),*> Split<{ [$(stringify!($head)),+].len() }> for ($($head,)+ $($tail,)*) {
            type Head = ($($head,)+);
            type Tail = ($($tail,)*);
        }
        splits!(@after [$($head)+] $($tail)*);
    };
    (@after [$($head:ident)+]) => {};
    (@after [$($head:ident)+] $next:ident $($tail:ident)*) => {
        splits!(@at [$($head)+ $next] $($tail)*);
    };
}

splits!(B C D E F G H I J K L M N O P);

/// A range of any of Rust's kinds, or a pair of `Bound`s, whose ends are a [`Prefix`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a range over the next columns of the index, which are `{First}` and then `{Others}`",
    label = "wrong type of range"
)]
pub trait KeyRange<First, Others> {
    #[doc(hidden)]
    type End: Prefix<First, Others>;
    #[doc(hidden)]
    fn ends(&self) -> [Bound<&Self::End>; 2];
}

macro_rules! ranges {
    ($($range:ty),+) => {$(
        #[diagnostic::do_not_recommend]
        impl<First, Others, K: Prefix<First, Others>> KeyRange<First, Others> for $range {
            type End = K;

            #[inline(always)]
            fn ends(&self) -> [Bound<&K>; 2] {
                [RangeBounds::<K>::start_bound(self), RangeBounds::<K>::end_bound(self)]
            }
        }
    )+};
}

ranges!(Range<K>, RangeInclusive<K>, RangeFrom<K>, RangeTo<K>, RangeToInclusive<K>, (Bound<K>, Bound<K>));

#[diagnostic::do_not_recommend]
impl<First: Storable<Value = First>, Others> KeyRange<First, Others> for RangeFull {
    type End = First;

    fn ends(&self) -> [Bound<&First>; 2] {
        [Bound::Unbounded; 2]
    }
}
