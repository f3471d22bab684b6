//! The forms in which a caller gives a row or a key.

use smallvec::SmallVec;

use super::{Date, Decimal, Timestamp, ToValue, Uuid, Value, ValueRef};

/// The values of a row or key: one value, a tuple of up to 16, or an array, slice or `Vec` of [`Value`] or
/// [`ValueRef`]. An array, slice or `Vec` of `u8` is one bytes value.
pub trait Values {
    /// Lends the values to `f`, in order.
    fn with_values<R>(&self, f: impl FnOnce(&[ValueRef<'_>]) -> R) -> R;
}

/// Implements `Values` for each `[generics] type`, given the slice that it lends.
macro_rules! lend {
    (|$this:ident| $values:expr, $([$($generics:tt)*] $type:ty),+) => {$(
        impl<$($generics)*> Values for $type {
            #[inline]
            fn with_values<R>(&self, f: impl FnOnce(&[ValueRef<'_>]) -> R) -> R {
                let $this = self;
                f($values)
            }
        }
    )+};
}

lend!(
    |one| &[one.to_value()],
    [] bool, [] i8, [] i16, [] i32, [] i64, [] i128, [] isize, [] u8, [] u16, [] u32, [] u64, [] usize, [] f32, [] f64,
    [] Decimal, [] Date, [] Timestamp, [] Uuid, [] str, [] String, [] [u8], [] Vec<u8>, [const N: usize] [u8; N],
    [] Value, [] ValueRef<'_>, [T: ToValue] Option<T>
);
lend!(|_none| &[], []());
lend!(|all| all, [] [ValueRef<'_>], [] Vec<ValueRef<'_>>, [const N: usize] [ValueRef<'_>; N]);
lend!(|all| &all.each_ref().map(Value::as_ref), [const N: usize] [Value; N]);
lend!(|all| &all.iter().map(Value::as_ref).collect::<SmallVec<[_; 16]>>(), [] [Value], [] Vec<Value>);

impl<T: Values + ?Sized> Values for &T {
    #[inline]
    fn with_values<R>(&self, f: impl FnOnce(&[ValueRef<'_>]) -> R) -> R {
        T::with_values(self, f)
    }
}

/// Implements `Values` for the tuple of these members, and for every shorter one.
macro_rules! tuples {
    () => {};
    ($first:ident $first_type:ident $($name:ident $type:ident)*) => {
        impl<$first_type: ToValue, $($type: ToValue),*> Values for ($first_type, $($type),*) {
            #[inline]
            fn with_values<R>(&self, f: impl FnOnce(&[ValueRef<'_>]) -> R) -> R {
                let ($first, $($name),*) = self;
                f(&[$first.to_value(), $($name.to_value()),*])
            }
        }
        tuples!($($name $type)*);
    };
}

tuples!(a A b B c C d D e E f F g G h H i I j J k K l L m M n N o O p P);
