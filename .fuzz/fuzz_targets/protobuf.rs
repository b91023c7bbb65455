//! A list of any kind decodes to the same records however its bytes are split.
#![no_main]

use misplaced::{
    client::protobuf::{self, ListDecoder},
    model::{Change, Kind, Kinds},
};

fn decode_list(kind: Kind, bytes: &[u8], chunk_size: usize) -> Option<Vec<Change>> {
    let (mut decoder, mut changes) = (ListDecoder::default(), Vec::new());
    for chunk in bytes.chunks(chunk_size) {
        decoder.push(chunk);
        while let Some(change) = decoder.next_item(kind).ok()? {
            changes.push(change);
        }
    }
    decoder.is_complete().then_some(changes)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    protobuf::decode_status(bytes);
    for kind in Kinds::all() {
        assert_eq!(
            decode_list(kind, bytes, usize::MAX),
            decode_list(kind, bytes, 3)
        );
    }
});
