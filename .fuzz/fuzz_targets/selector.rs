//! A selector that parses is printed in a form that parses to the same.
#![no_main]

use misplaced::cli::selector::parse;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(selector) = parse(text) {
        assert_eq!(parse(&selector.to_string()), Ok(selector));
    }
});
