use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn fields_come_back_and_any_cut_is_refused(number: u64, shift in 0..64, bytes: Vec<u8>) {
        let mut record = Vec::new();
        put_varint(&mut record, number >> shift);
        put_bytes(&mut record, &bytes);
        let decode = |len: usize| {
            let mut input = Decoder(&record[..len]);
            Ok((input.varint::<u64>()?, input.bytes()?, input.is_empty()))
        };
        prop_assert_eq!(decode(record.len()), Ok((number >> shift, &bytes[..], true)));
        prop_assert!((0..record.len()).all(|len| decode(len) == Err(CUT_SHORT)));
    }

    #[test]
    fn shared_ends_are_measured_to_the_byte(a in 0..40usize, b in 0..40usize, at in 0..40usize) {
        let (a, mut b) = (vec![0; a], vec![0; b]);
        b.iter_mut().skip(at).take(1).for_each(|byte| *byte = 1);
        prop_assert_eq!(common_prefix(&a, &b), a.iter().zip(&b).take_while(|(a, b)| a == b).count());
        prop_assert_eq!(common_suffix(&a, &b), a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count());
    }
}

#[test]
fn a_number_that_its_type_cannot_hold_is_refused() {
    assert!(Decoder(&[0x80, 0x02]).varint::<u8>().is_err());
    assert!(Decoder(&[0x80; 11]).varint::<u64>().is_err());
}
