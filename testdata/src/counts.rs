//! Writes the made-up records of `perf stat record`.

use crate::recorder::Recorder;

const COMMAND_LINE: u32 = 11;
const STAT: u32 = 19;

impl Recorder {
    /// Makes it a recording of counts, scaled and summed, of all threads on the first so many `cpus`.
    pub fn start_counting(&mut self, cpus: u16) -> &mut Self {
        self.features.insert(COMMAND_LINE, self.fields().u32(1).string("demo").bytes);
        self.features.insert(STAT, Vec::new());
        self.plain(73, 0, self.fields().u64(1).u64(u64::MAX).raw(&[0; 16]));
        self.plain(74, 0, (0..cpus).fold(self.fields().u16(0).u16(cpus), |list, cpu| list.u16(cpu)));
        self.plain(75, 0, self.fields().u64(3).words(&[0, 1, 1, 0, 2, 1]))
    }

    /// Gives the event at index `event` a unit, and what one count is in that unit.
    pub fn unit(&mut self, event: usize, unit: &str, scale: f64) -> &mut Self {
        let id = event as u64 + 1;
        self.plain(78, 0, self.fields().u64(0).u64(id).padded(unit.as_bytes()));
        self.plain(78, 0, self.fields().u64(1).u64(id).u64(scale.to_bits()))
    }

    /// Adds a counter's running totals: its value, and the nanoseconds for which it was enabled and running.
    pub fn count(&mut self, event: usize, cpu: u32, totals: [u64; 3]) -> &mut Self {
        self.plain(76, 0, self.fields().u64(event as u64 + 1).u32(cpu).u32(0).words(&totals))
    }

    /// Ends a reading of all counters, so many nanoseconds after the start.
    pub fn end_reading(&mut self, nanoseconds: u64, is_final: bool) -> &mut Self {
        self.plain(77, 0, self.fields().u64(is_final.into()).u64(nanoseconds))
    }
}
