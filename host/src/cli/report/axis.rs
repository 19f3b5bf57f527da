//! The one scale of time on which all runs are drawn.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use recoup::summary::Summary;

const MINUTE: i64 = 60;
const DAY: i64 = 86_400;

/// The seconds between two labels, as a person would choose them.
const STEPS: [i64; 18] = [
    1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, DAY,
];

/// From the first thing that happened in the period to the last.
pub struct Axis {
    from: Timestamp,
    millis: i64,
    zone: TimeZone,
}

impl Axis {
    pub fn of(summary: &Summary) -> Axis {
        let times = summary.rows.iter().flat_map(|row| {
            let spans = row.timeline.spans.iter();
            let marks = row.timeline.marks.iter().map(|mark| mark.at);
            spans.flat_map(|span| [span.from, span.to]).chain(marks)
        });
        let from = times.clone().min().unwrap_or(summary.since);
        let to = times.max().unwrap_or(summary.until);
        Axis {
            from,
            millis: (to.as_millisecond() - from.as_millisecond()).max(1000),
            zone: TimeZone::system(),
        }
    }

    /// Where `time` is, from 0 to 1.
    pub fn place(&self, time: Timestamp) -> f64 {
        (time.as_millisecond() - self.from.as_millisecond()) as f64 / self.millis as f64
    }

    /// `time` on the local clock.
    pub fn format(&self, time: Timestamp, pattern: &str) -> String {
        let local = time.to_zoned_datetime(self.zone.clone());
        local.strftime(pattern).to_string()
    }

    /// `time` to the second, with its day if that could be in doubt.
    pub fn clock(&self, time: Timestamp) -> String {
        match self.millis < DAY * 1000 {
            true => self.format(time, "%H:%M:%S"),
            false => self.format(time, "%-d %b %H:%M:%S"),
        }
    }

    /// The places and labels of the start, and of at most `most` round times after it.
    pub fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        let least = self.millis / 1000 / most.max(1) as i64 + 1;
        let step = STEPS.into_iter().find(|&step| step >= least);
        let step = step.unwrap_or((least / DAY + 1) * DAY);
        let pattern = match step {
            ..MINUTE => "%H:%M:%S",
            DAY.. => "%-d %b",
            _ if self.millis > DAY * 1000 => "%a %Hh",
            _ => "%H:%M",
        };
        let offset = i64::from(self.zone.to_offset(self.from).seconds());
        let first = ((self.from.as_second() + offset) / step + 1) * step - offset;
        let round = (0..).map_while(|count| Timestamp::from_second(first + count * step).ok());
        std::iter::once(self.from)
            .chain(round)
            .map(|time| (self.place(time), self.format(time, pattern)))
            .take_while(|(place, _)| *place < 1.0)
            .collect()
    }
}
