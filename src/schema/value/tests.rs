use std::hash::{BuildHasher, RandomState};
use std::str::FromStr;

use proptest::prelude::*;

use super::*;
use crate::schema::strategies::{config, int};

fn decimal(text: &str) -> Decimal {
    text.parse().unwrap()
}

#[track_caller]
fn assert_refused<T: FromStr<Err = Error> + fmt::Debug>(texts: &[&str], cause: &str) {
    for text in texts {
        let error = text.parse::<T>().expect_err(text);
        assert!(matches!(error, Error::InvalidLiteral { reason, .. } if reason.contains(cause)), "{error}");
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_value_parses_back_from_its_text(units in int(i128::MIN, i128::MAX), scale: u8) {
        let parsed = decimal(&Decimal::new(units, scale).to_string());
        prop_assert_eq!((parsed.units(), parsed.scale()), (units, scale));
        let date = Date::from_days(units.clamp(i32::MIN.into(), i32::MAX.into()) as i32);
        prop_assert_eq!(date.to_string().parse::<Date>()?, date);
        let timestamp = Timestamp::from_micros(units.clamp(i64::MIN.into(), i64::MAX.into()) as i64);
        prop_assert_eq!(timestamp.to_string().parse::<Timestamp>()?, timestamp);
        let uuid = Uuid::from_bytes(units.to_be_bytes());
        prop_assert_eq!(uuid.to_string().parse::<Uuid>()?, uuid);
    }

    #[test]
    fn decimals_compare_and_add_as_numbers(a: i32, b: i32, a_scale in 0..20u8, b_scale in 0..20u8) {
        let model = |units: i32, scale: u8| i128::from(units) * 10i128.pow((20 - scale).into());
        let (x, y) = (model(a, a_scale), model(b, b_scale));
        let (a, b) = (Decimal::new(a.into(), a_scale), Decimal::new(b.into(), b_scale));
        prop_assert_eq!(a.cmp(&b), x.cmp(&y));
        prop_assert_eq!(a.checked_add(b), Some(Decimal::new(x + y, 20)));
        prop_assert_eq!(a.checked_sub(b), Some(Decimal::new(x - y, 20)));
        let hasher = RandomState::new();
        prop_assert_eq!(hasher.hash_one(a), hasher.hash_one(Decimal::new(x, 20)));
    }

    #[test]
    fn a_mistyped_literal_is_parsed_or_refused(at in 0..26usize, typo: char) {
        let mistype = |text: &str| String::from_iter(text.char_indices().map(|(i, c)| if i == at { typo } else { c }));
        let errors = [
            mistype("-1234567890123456789012.345").parse::<Decimal>().err(),
            mistype("2024-02-29").parse::<Date>().err(),
            mistype("2024-02-29 23:59:59.123456").parse::<Timestamp>().err(),
            mistype("67e55044-10b1-426f-9247-bb680e5fe0c8").parse::<Uuid>().err(),
        ];
        assert!(errors.iter().flatten().all(|error| matches!(error, Error::InvalidLiteral { .. })));
    }
}

#[test]
fn decimals_never_round_or_wrap() {
    assert_eq!(decimal("1.50").rescale(1).unwrap().to_string(), "1.5");
    assert_eq!(decimal("-.5").rescale(3).unwrap().to_string(), "-0.500");
    assert_eq!(decimal("1.55").rescale(1), None);
    assert_eq!(decimal("2").rescale(38), None);
    assert_eq!(Decimal::new(1, 255).rescale(0), None);
    assert_eq!(Decimal::new(0, 255), decimal("0"));
    assert_eq!(Decimal::new(i128::MAX, 0).checked_add(decimal("1")), None);
    assert_eq!(Decimal::new(i128::MIN, 0).checked_sub(decimal("1")), None);
    assert!(decimal("-1") < Decimal::new(i128::MIN, 200) && Decimal::new(i128::MAX, 200) < decimal("1"));
}

#[test]
fn dates_follow_the_calendar_day_by_day() {
    let mut days = Date::from_ymd(-401, 1, 1).unwrap().days();
    for year in -401..=2401 {
        let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        for (month, len) in (1..).zip([31, 28 + u32::from(leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]) {
            for day in 1..=len {
                assert_eq!(Date::from_ymd(year, month, day).unwrap().days(), days);
                assert_eq!(Date::from_days(days).ymd(), (year, month, day));
                days += 1;
            }
            assert!(Date::from_ymd(year, month, len + 1).is_err());
        }
    }
    assert_eq!(Date::from_ymd(1970, 1, 1).unwrap().days(), 0);
    assert!(Date::from_ymd(i32::MAX, 1, 1).is_err() && Date::from_ymd(0, u32::MAX, u32::MAX).is_err());
}

#[test]
fn timestamps_count_microseconds_in_utc() {
    let micros = |text: &str| text.parse::<Timestamp>().unwrap().micros();
    assert_eq!(micros("2001-09-09 01:46:40"), 1_000_000_000_000_000);
    assert_eq!(micros("2001-09-09T01:46:40.25Z"), 1_000_000_000_250_000);
    assert_eq!(Timestamp::from_micros(-1).to_string(), "1969-12-31 23:59:59.999999");
    assert_eq!(Timestamp::from_micros(0).to_string(), "1970-01-01 00:00:00");
    assert!(Timestamp::now().micros() > micros("2020-01-01 00:00:00"));
}

#[test]
fn bad_literals_are_refused_with_their_cause() {
    assert_refused::<Decimal>(&["", "-", ".", "1.2.3", "1e3", " 1", "--1", "+-1"], "expected digits");
    assert_refused::<Decimal>(&[&"9".repeat(39), &format!("0.{}", "0".repeat(256))], "too many digits");
    assert_refused::<Date>(&["", "24-01-01", "2024-1-01", "2024-01-+1", "2024-01-01 "], "expected YYYY-MM-DD");
    assert_refused::<Date>(&["2024-00-01", "2024-13-01"], "no such month");
    assert_refused::<Date>(&["2023-02-29", "2024-01-00"], "no such day");
    assert_refused::<Date>(&["999999999-01-01"], "out of range");
    assert_refused::<Timestamp>(&["2024-01-01", "2024-01-01 00:00:00.", "2024-01-01T00:00:00+01:00"], "expected");
    assert_refused::<Timestamp>(&["2024-01-01 24:00:00", "2024-01-01 00:60:00", "2024-01-01 00:00:60"], "no such time");
    assert_refused::<Timestamp>(&["2024-01-01 00:00:00.1234567"], "finer than a microsecond");
    assert_refused::<Timestamp>(&["300000-01-01 00:00:00"], "out of range");
    assert_refused::<Uuid>(&["", &"0".repeat(32), "+7e55044-10b1-426f-9247-bb680e5fe0c8"], "hexadecimal");
}

#[test]
fn messages_quote_text_and_abridge_long_values() {
    assert_eq!(Value::from("a\"\n").to_string(), r#""a\"\n""#);
    assert_eq!(Value::from([0, 0xab]).to_string(), "0x00ab");
    assert_eq!(Value::from(None::<u8>).to_string(), "NULL");
    assert_eq!(Value::from("é".repeat(65)).to_string(), format!("\"{}\"... (130 bytes)", "é".repeat(64)));
    assert_eq!(Value::from(vec![1; 65]).to_string(), format!("0x{}... (65 bytes)", "01".repeat(64)));
}

#[test]
fn a_value_is_read_only_as_a_type_that_holds_it() {
    assert_eq!(u8::from_value(ValueRef::Int(255)), Some(255));
    assert_eq!(u8::from_value(ValueRef::Int(256)), None);
    assert_eq!(u64::from_value(ValueRef::Int(-1)), None);
    assert_eq!(u64::from_value(ValueRef::Null), None);
    assert_eq!(f32::from_value(ValueRef::F64(0.5)), Some(0.5));
    assert_eq!(f32::from_value(ValueRef::F64(0.1)), None);
    assert_eq!(<Option<&str>>::from_value(ValueRef::Null), Some(None));
    assert_eq!(<Option<&str>>::from_value(ValueRef::Text("a")), Some(Some("a")));
    assert_eq!(<Option<&str>>::from_value(ValueRef::Bytes(b"a")), None);
    assert_eq!(<[u8; 2]>::from_value(ValueRef::Bytes(b"ab")), Some(*b"ab"));
    assert_eq!(<[u8; 2]>::from_value(ValueRef::Bytes(b"abc")), None);
}

#[test]
fn rows_and_keys_come_in_many_forms() {
    fn shown(values: impl Values) -> String {
        values.with_values(|values| values.iter().map(ValueRef::to_string).collect::<Vec<_>>().join(" "))
    }
    assert_eq!([shown(7), shown(7u64), shown(Some(7)), shown((7,)), shown(Value::Int(7))], ["7"; 5]);
    assert_eq!([shown(b"x"), shown(&b"x"[..]), shown(b"x".to_vec())], ["0x78"; 3]);
    assert_eq!(shown(()), "");
    assert_eq!(shown((1u8, "a", String::from("b"), None::<&str>, &true)), r#"1 "a" "b" NULL true"#);
    assert_eq!(shown((0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 5)), "0 1 2 3 4 5 6 7 8 9 0 1 2 3 4 5");
    let owned = [Value::Int(1), Value::Null];
    let borrowed = owned.each_ref().map(Value::as_ref);
    assert_eq!([shown(&owned[..]), shown(owned.to_vec()), shown(owned.clone())], ["1 NULL"; 3]);
    assert_eq!([shown(&borrowed[..]), shown(borrowed.to_vec()), shown(borrowed)], ["1 NULL"; 3]);
}

#[test]
fn a_timestamp_moves_by_a_duration_within_its_range() {
    use std::time::Duration;
    let (at, step) = (Timestamp::from_micros(-1), Duration::from_nanos(2_999));
    assert_eq!(
        [at.checked_add(step), at.checked_sub(step)],
        [1, -3].map(|micros| Some(Timestamp::from_micros(micros)))
    );
    assert_eq!([at.checked_add(Duration::MAX), Timestamp::from_micros(i64::MIN).checked_sub(step)], [None; 2]);
}
