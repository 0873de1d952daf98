use std::convert::Infallible;

use rand::{Rng, SeedableRng};
use sparring_model::{Random, Type, Value};

use super::search::{fewest, least};
use super::simplest;

/// Until nothing changes. Also gives the tests that the first round took.
fn shrunk(mut value: Value, ty: &Type, fails: impl Fn(&Value) -> bool) -> (Value, usize) {
    let mut first = None;
    for _ in 0..6 {
        let mut tests = 0;
        let mut test = |own: &Value| {
            assert!(ty.contains(own), "{own}");
            tests += 1;
            Ok::<_, Infallible>(fails(own))
        };
        let Ok(next) = simplest(&value, ty, &mut test);
        assert!(fails(&next), "{next}");
        let first = *first.get_or_insert(tests);
        if std::mem::replace(&mut value, next) == value {
            return (value, first);
        }
    }
    panic!("{value} does not settle");
}

#[test]
fn the_least_number_is_that_of_a_scan() {
    let mut random = Random::seed_from_u64(1);
    for _ in 0..2_000 {
        let (boundary, stride) = (random.random_range(0..700u128), [1, 1, 2][random.random_range(0..3)]);
        let passes = |n: u128| n >= boundary && (n - boundary).is_multiple_of(stride);
        let known = boundary + stride * random.random_range(0..3_000);
        assert_eq!(
            least(known, |n| Ok::<_, Infallible>(passes(n))).ok(),
            (0..).find(|n| passes(*n)),
            "{known}"
        );
    }
}

#[test]
fn the_fewest_items_are_those_that_are_needed() {
    let mut random = Random::seed_from_u64(2);
    for _ in 0..300 {
        let mut items: Vec<u32> = (0..random.random_range(1..200)).collect();
        let needed =
            std::collections::BTreeSet::from_iter((0..4).map(|_| random.random_range(0..items.len() as u32)));
        let Ok(()) =
            fewest(&mut items, |own| Ok::<_, Infallible>(needed.iter().all(|each| own.contains(each))));
        assert_eq!(items, Vec::from_iter(needed));
    }
}

#[test]
fn an_int_shrinks_to_its_boundary() {
    let int = |n: i128, fails: fn(i128) -> bool| {
        let (value, tests) = shrunk(Value::int(n), &Type::WIDEST, |own| fails(own.as_int().unwrap()));
        (value.as_int().unwrap(), tests)
    };
    let (found, tests) = int(u64::MAX.into(), |n| n > i64::MAX.into());
    assert!(found == 1 << 63 && tests < 30, "{found} in {tests}");
    let (found, tests) = int(u64::MAX.into(), |n| n >= 12_345_678_901_234_567_890);
    assert!(found == 12_345_678_901_234_567_890 && tests < 95, "{found} in {tests}");
    assert_eq!(int(i64::MAX.into(), |n| n as f64 as i128 != n).0, (1 << 53) + 1);
    assert_eq!(int(i64::MIN.into(), |n| n < i32::MIN.into()).0, i128::from(i32::MIN) - 1);
    assert_eq!(int(-987_654, |n| n.abs() > 1_000).0, 1_001);
    assert_eq!(int(987_657, |n| n % 10 == 7).0, 7);
}

#[test]
fn a_float_shrinks_to_few_digits() {
    let float = |x: f64, fails: fn(f64) -> bool| {
        shrunk(Value::float(x), &Type::Float, |own| matches!(own, Value::Float(x) if fails(x.0)))
            .0
            .to_string()
    };
    assert_eq!(float(1.234e200, |x| x > 100.5), "101.0");
    assert_eq!(float(-731.8219, |x| x.fract() != 0.0), "0.1");
    assert_eq!(float(19.87654321, |x| (x * 100.0).round() / 100.0 != x), "0.001");
    assert_eq!(float(5e-324, |x| x != 0.0 && x as f32 == 0.0), Value::float(1e-46).to_string());
    assert_eq!(float(-0.0, |x| x.to_bits() == (-0.0f64).to_bits()), "-0.0");
    assert_eq!(float(f64::MAX, |x| x >= 1e30), Value::float(1e30).to_string());
}

#[test]
fn a_string_shrinks_to_its_boundary_and_to_simple_characters() {
    let string = |text: &str, fails: fn(&str) -> bool| {
        let (value, tests) = shrunk(Value::str(text), &Type::Str, |own| fails(&own.to_text()));
        (value.to_text(), tests)
    };
    let (found, tests) = string(&"xé\"".repeat(17_500), |own| own.len() > 65_536);
    assert!(found == "a".repeat(65_537) && tests < 25, "{} in {tests}", found.len());
    assert_eq!(string(&"ü".repeat(900), |own| own.chars().count() > 300).0, "a".repeat(301));
    assert_eq!(string("x y\u{7}𝄞z", |own| !own.is_ascii()).0, "é");
    assert_eq!(string("x y\u{7}𝄞z", |own| own.encode_utf16().count() != own.chars().count()).0, "😀");
    assert_eq!(string(&format!("{0}\"{0}", "xyz".repeat(500)), |own| own.contains('"')).0, "\"");
    assert_eq!(string("QuiZ ", |own| own.trim().to_lowercase() != own.trim()).0, "A");
    assert_eq!(
        string("-9876543210987", |own| own.parse::<i64>().is_ok_and(|n| n as i32 as i64 != n)).0,
        "2147483648"
    );
}

#[test]
fn bytes_shrink_to_their_boundary_and_to_the_byte_that_matters() {
    let bytes = |bytes: &[u8], fails: fn(&[u8]) -> bool| {
        shrunk(Value::bytes(bytes), &Type::Bytes, |own| matches!(own, Value::Bytes(own) if fails(own)))
    };
    let all = Vec::from_iter((0..=255).rev());
    let (found, tests) = bytes(&all.repeat(200), |own| own.len() > 16_384);
    assert!(found == Value::bytes(&[b'a'; 16_385]) && tests < 25, "{tests}");
    assert_eq!(bytes(&all, |own| own.contains(&0xc0)).0, Value::bytes(b"\xc0"));
    assert_eq!(bytes(&all, |own| !own.is_ascii()).0, Value::bytes(b"\x80"));
    assert_eq!(bytes(&all, |own| own.len() == 256 && own[0] > 0xf0).0.to_string()[..8], *r#"b"\xf1aa"#);
    assert_eq!(
        bytes(b"xy\0z\xff", |own| own.iter().rev().skip(1).any(|own| *own == 0)).0,
        Value::bytes(b"\0a")
    );
}

#[test]
fn a_collection_shrinks_to_its_boundary() {
    let items = || (0..3_000).map(|n| Value::Int(n * 7_919 % 100_003 - 50_000)).collect::<Vec<_>>();
    let (list, set) = (Type::List(Type::INT.into()), Type::Set(Type::INT.into()));
    let (found, tests) = shrunk(Value::list(items()), &list, |own| own.items().len() > 1_024);
    assert!(found == Value::list(vec![Value::Int(0); 1_025]) && tests < 25, "{tests}");
    let (found, _) = shrunk(Value::set(items()), &set, |own| own.items().len() > 100);
    assert_eq!(found, Value::set((0..=100).map(Value::Int).collect()));
    let is_unsorted = |own: &Value| !own.parts().is_sorted();
    assert_eq!(shrunk(Value::list(items()), &list, is_unsorted).0.parts().len(), 2);
    let holds_one = |own: &Value| own.parts().iter().any(|own| *own != Value::Null);
    let optional = Type::List(Type::Str.optional().into());
    let value = Value::list(vec![Value::Null, Value::str("xyz"), Value::str("w")]);
    assert_eq!(shrunk(value, &optional, holds_one).0.to_string(), r#"["a"]"#);
}
