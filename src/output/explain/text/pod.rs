//! A pod's explanation as text.

use std::io;

use anstyle::Style;

use super::{INDENT, Writer};
use crate::output::{
    explain::{
        pod::PodExplanation,
        rule_rows::{CheckRow, CheckStatus, RuleRow},
    },
    layout::{BAD, DOUBTFUL, GOOD, HEADING, write_paragraph},
    phrases::format_count,
};

const BAR_WIDTH: u32 = 30;

impl Writer<'_> {
    pub(super) fn write_pod(&mut self, pod: &PodExplanation) -> io::Result<()> {
        self.start_subject("Pod", &format!("{}/{}", pod.namespace, pod.pod))?;
        self.write_field("Workload", &pod.workload.to_string())?;
        self.write_field("Node", pod.node.as_deref().unwrap_or("none"))?;
        self.write_field("Verdict", &pod.verdict)?;
        pod.checks.iter().try_for_each(|it| self.write_check(it))?;
        if let Some(fits) = &pod.fits {
            writeln!(self.out)?;
            if pod.checks.is_empty() {
                self.write_field("Rules", "none")?;
            }
            self.write_field("Fits", &fits.description)?;
        }
        if let Some(pending) = pod.pending.as_ref().filter(|it| !it.rejections.is_empty()) {
            writeln!(self.out)?;
            self.write_rejections(pending)?;
        }
        self.write_repair(&pod.repair)
    }

    fn write_check(&mut self, row: &CheckRow) -> io::Result<()> {
        let (style, status) = match row.status {
            CheckStatus::Violation => (BAD, "violation"),
            CheckStatus::Advisory => (DOUBTFUL, "advisory"),
            CheckStatus::Holds => (GOOD, "holds"),
            CheckStatus::Ignored => (Style::new(), "ignored, as misplaced/ignore asks"),
            CheckStatus::Disabled => (Style::new(), "turned off by --disable-check"),
            CheckStatus::Unknown => (Style::new(), "whether a node is better is unknown"),
            CheckStatus::NoBetterNode => (Style::new(), "unmet, but no node is better"),
        };
        let check = row.check;
        writeln!(
            self.out,
            "\n{HEADING}{check}:{HEADING:#} {style}{status}{style:#}"
        )?;
        for rule in &row.rules {
            let (style, mark) = match (rule.holds, rule.is_preference) {
                (true, _) => (GOOD, "ok"),
                (false, true) => (style, "unmet"),
                (false, false) => (style, "broken"),
            };
            let prefix = format!("  {style}{mark:8}{style:#}");
            write_paragraph(self.out, &prefix, &rule.rule, self.width)?;
            for line in [&rule.facts].into_iter().chain(&rule.unknown_keys) {
                self.write_field("", line)?;
            }
            self.write_bars(rule)?;
        }
        (row.scores.iter()).try_for_each(|it| write_paragraph(self.out, "  ", it, self.width))
    }

    fn write_bars(&mut self, rule: &RuleRow) -> io::Result<()> {
        let name_widths = rule.domains.iter().map(|it| it.value.chars().count());
        let name_width = name_widths.max().unwrap_or(0);
        let highest_count = rule.domains.first().map_or(0, |it| it.count);
        let digit_count = highest_count.to_string().len();
        for domain in &rule.domains {
            let (value, count) = (&domain.value, domain.count);
            let bar = format_bar(count, highest_count);
            let marker = if domain.is_own { "  <- this pod" } else { "" };
            let line = format!("{INDENT}{value:name_width$}  {count:digit_count$} {bar}{marker}");
            writeln!(self.out, "{}", line.trim_end())?;
        }
        if rule.omitted_domain_count > 0 {
            let omitted = format_count(rule.omitted_domain_count, "domain");
            writeln!(self.out, "{INDENT}and {omitted} in between")?;
        }
        Ok(())
    }
}

/// A `#` for each pod, scaled down if `highest_count` would not fit.
pub(super) fn format_bar(count: u32, highest_count: u32) -> String {
    "#".repeat((count * BAR_WIDTH).div_ceil(highest_count.max(BAR_WIDTH)) as usize)
}
