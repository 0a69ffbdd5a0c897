//! The form encoding of Java's `URLEncoder` and `URLDecoder`, which turns a URL into a node name.

use std::sync::LazyLock;

use super::UrlError;

/// What each byte becomes, and how much of that counts. Looking it up takes no branch that could be mispredicted.
static SPELLINGS: LazyLock<[([u8; 3], u8); 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| {
        let (text, mut spelling) = (form_urlencoded::byte_serialize(&[byte as u8]).collect::<String>(), [0; 3]);
        spelling[..text.len()].copy_from_slice(text.as_bytes());
        (spelling, text.len() as u8)
    })
});

pub(super) fn encode(text: &str) -> String {
    let (spellings, mut encoded, mut end) = (&*SPELLINGS, vec![0; text.len() * 3], 0);
    for byte in text.bytes() {
        let (spelling, length) = &spellings[usize::from(byte)];
        encoded[end..end + 3].copy_from_slice(spelling);
        end += usize::from(*length);
    }
    // A copy, since the buffer is nearly three times too large to keep.
    str::from_utf8(&encoded[..end]).unwrap_or_default().into()
}

pub(super) fn decode(encoded: &str) -> Result<String, UrlError> {
    let decoded = String::from_utf8(decode_bytes(encoded)?);
    Ok(decoded.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// Decodes in one allocation. Unlike the `form_urlencoded` crate, and like Java, it refuses a broken escape.
pub(crate) fn decode_bytes(encoded: &str) -> Result<Vec<u8>, UrlError> {
    let mut decoded: Vec<_> = encoded.bytes().map(|byte| if byte == b'+' { b' ' } else { byte }).collect();
    let (mut read, mut written) = (0, 0);
    for escape in memchr::memchr_iter(b'%', encoded.as_bytes()) {
        let digit = |offset| hex_digit(encoded.as_bytes().get(escape + offset).copied());
        let byte = digit(1)? << 4 | digit(2)?;
        decoded.copy_within(read..escape, written);
        written += escape - read;
        decoded[written] = byte;
        (read, written) = (escape + 3, written + 1);
    }
    decoded.drain(written..read);
    Ok(decoded)
}

fn hex_digit(byte: Option<u8>) -> Result<u8, UrlError> {
    let digit = byte.and_then(|byte| char::from(byte).to_digit(16));
    digit.map(|digit| digit as u8).ok_or(UrlError::BrokenEscape)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decoding_undoes_encoding() {
        let text = "a b+c%2F~*é😀";
        assert_eq!(decode(&encode(text)).unwrap(), text);
    }

    #[test]
    fn lower_case_escapes_and_invalid_utf8_are_read_as_java_reads_them() {
        assert_eq!(decode("%3a%FF").unwrap(), ":\u{fffd}");
    }

    #[test]
    fn broken_escapes_are_refused() {
        for broken in ["%", "a%4", "%zz", "%+1", "%é"] {
            assert_eq!(decode(broken), Err(UrlError::BrokenEscape), "{broken}");
        }
    }
}
