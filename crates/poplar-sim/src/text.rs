//! The one way in which text files are read: target files, profiles and vocabularies.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// Reads a file or a pipe of UTF-8, or of UTF-16 with a byte-order mark, as Notepad and PowerShell
/// write it. The mark is not part of the text.
///
/// # Errors
/// If the file cannot be read, has another encoding, or is longer than `max_bytes`.
pub fn read(path: &Path, max_bytes: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    let mut file = File::open(path)?.take(max_bytes.saturating_add(1));
    file.read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        let mib = max_bytes as f64 / f64::from(1 << 20);
        let message = format!("it is larger than the limit of {mib} MiB");
        return Err(io::Error::new(ErrorKind::FileTooLarge, message));
    }

    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let message = "it is not UTF-8 text; if it is text, save it again as UTF-8";
        return Err(io::Error::new(ErrorKind::InvalidData, message));
    }
    Ok(text.into_owned())
}

#[cfg(test)]
mod tests {
    fn read(bytes: &[u8]) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        super::read(file.path(), 1 << 20).map_err(|error| error.to_string())
    }

    #[test]
    fn a_byte_order_mark_gives_the_encoding() {
        for bytes in [
            &b"\xc3\xa9\n"[..],
            b"\xef\xbb\xbf\xc3\xa9\n",
            b"\xff\xfe\xe9\0\n\0",
            b"\xfe\xff\0\xe9\0\n",
        ] {
            assert_eq!(read(bytes).unwrap(), "é\n");
        }
    }

    #[test]
    fn other_encodings_and_large_files_are_refused() {
        assert!(read(b"\xe9\n").unwrap_err().contains("not UTF-8"));

        let large = vec![b'a'; (1 << 20) + 1];
        assert!(read(&large).unwrap_err().contains("limit of 1 MiB"));
    }
}
