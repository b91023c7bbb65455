//! The limit on the size of one file, before and after decompression.

use std::{
    cell::Cell,
    io::{self, Read},
};

use crate::progress::Progress;

const MAX_BYTES: u64 = 16 << 30;

/// A budget of bytes, which all members of an archive share.
pub struct SizeLimit {
    remaining_bytes: Cell<u64>,
    progress: Progress,
}

impl SizeLimit {
    /// Bytes that are read are added to `progress`.
    pub fn new(progress: Progress) -> Self {
        Self {
            remaining_bytes: MAX_BYTES.into(),
            progress,
        }
    }

    /// Refuses a declared size without reading it.
    pub fn check_size(&self, bytes: u64) -> io::Result<()> {
        if bytes > self.remaining_bytes.get() {
            return Err(io::Error::other(
                "it is larger than the limit of 16 GiB, uncompressed",
            ));
        }
        Ok(())
    }

    pub fn limit_reader(&self, reader: impl Read) -> impl Read {
        LimitedReader {
            reader,
            limit: self,
        }
    }
}

struct LimitedReader<'a, R> {
    reader: R,
    limit: &'a SizeLimit,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.limit.check_size(length as u64)?;
        self.limit
            .remaining_bytes
            .update(|remaining| remaining - length as u64);
        self.limit.progress.add(length as u64);
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readers_share_the_limit() {
        let limit = SizeLimit {
            remaining_bytes: 10.into(),
            progress: Progress::default(),
        };
        let read = |length| {
            io::copy(
                &mut limit.limit_reader(io::repeat(0).take(length)),
                &mut io::sink(),
            )
        };
        assert_eq!((read(6).unwrap(), read(4).unwrap()), (6, 4));
        assert!(read(1).unwrap_err().to_string().contains("16 GiB"));
    }
}
