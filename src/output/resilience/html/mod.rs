//! `resilience -o html`: one file with the report as JSON, and the script and the styles that render it.

mod page;

use std::io::{self, Write};

use base64::{Engine, engine::general_purpose::STANDARD};
use ring::digest::{SHA256, digest};

pub(crate) use self::page::Page;

const BODY: &str = include_str!("body.html");
const SCRIPT: &str = include_str!("report.js");
const STYLES: &str = include_str!("report.css");

impl Page<'_> {
    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        // Only `<` can end a script element, or start a comment in it.
        let data = serde_json::to_string(self)?.replace('<', "\\u003c");
        let [script_hash, styles_hash] =
            [SCRIPT, STYLES].map(|source| STANDARD.encode(digest(&SHA256, source.as_bytes())));
        write!(
            out,
            r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{styles_hash}'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Resilience · misplaced</title>
<style>{STYLES}</style>
</head>
<body>
{BODY}<script id="data" type="application/json">{data}</script>
<script type="module">{SCRIPT}</script>
</body>
</html>
"#
        )
    }
}
