//! Any text that reads as an ID says what the ID's own text says.

#![no_main]

use tickflake::{Encoding, Id};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for encoding in [Encoding::Decimal, Encoding::Hex, Encoding::Base32, Encoding::Base62] {
        let Ok(id) = Id::parse(text, encoding) else { continue };
        let plain = match encoding {
            Encoding::Hex => text.to_lowercase().replacen("0x", "", 1),
            Encoding::Base32 => text.to_uppercase().replace(['I', 'L'], "1").replace('O', "0"),
            _ => text.to_owned(),
        };
        let written = id.encode(encoding);
        assert_eq!(plain.trim_start_matches('0'), written.trim_start_matches('0'));
        assert_eq!(Id::parse(&written, encoding).unwrap(), id);
    }
});
