use std::sync::Mutex;

use bytes::Bytes;
use dally_format::error::ErrorKind;
use dally_runtime::{Context, lock};

use super::*;
use crate::interrupt::Interrupt;
use crate::io::Purpose;
use crate::profile::SourceProfile;

/// A source and a machine, which note a call of `n` requests as `n`, and each span taken as 0.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<usize>>>);

impl Source for Log {
    fn size(&self) -> io::Result<u64> {
        Ok(u64::MAX)
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        lock(&self.0).push(ranges.len());
        Ok(vec![Bytes::from_static(b"x"); ranges.len()])
    }
}

impl Machine for Log {
    type Output = ();

    fn advance(&mut self, _: &mut Scratch) -> Result<Answer<()>> {
        Ok(Answer::Ready(()))
    }

    fn receive(&mut self, spans: Vec<Span>, _: &mut Scratch) -> Result<()> {
        assert_eq!(spans.len(), 1);
        lock(&self.0).push(0);
        Ok(())
    }
}

/// What happens in a passing read of five bytes that lie far apart.
fn pass(profile: &SourceProfile, scope: Scope) -> (Result<()>, Vec<usize>) {
    let wanted = (0..5).map(|number| (number << 30..(number << 30) + 1, Purpose::Raw));
    let (read, mut log) = (Read::passing(wanted.collect(), 0, profile), Log::default());
    let fetcher = Fetcher::new(AnySource::Blocking(Arc::new(log.clone())), scope);
    let outcome = fetcher.serve(read, &mut log, &mut Scratch::default());
    (outcome, lock(&log.0).clone())
}

fn scope() -> Scope {
    Scope::counting_in(&Arc::default())
}

#[test]
fn a_remote_passing_read_hands_over_each_span_and_keeps_both_bounds() {
    let remote = SourceProfile::remote;
    assert_eq!(pass(&remote(), scope()).1, [5, 0, 0, 0, 0, 0]);
    assert_eq!(pass(&remote().concurrency(3), scope()).1, [3, 0, 0, 0, 2, 0, 0]);
    let runtime = Runtime::of(&Context::default().requests(8)).clone();
    assert_eq!(pass(&remote(), Scope { runtime, ..scope() }).1, [4, 0, 0, 0, 0, 1, 0]);
}

#[test]
fn once_its_scan_has_ended_a_stripe_reads_only_for_lazy_batches() {
    let interrupt = Interrupt::default();
    let turn = Turn::default().of_stripe((0, 1), &interrupt);
    interrupt.raise();
    let pass_in = |turn| pass(&SourceProfile::remote(), Scope { turn, ..scope() });
    assert!(pass_in(turn.first()).0.is_ok());
    let (outcome, log) = pass_in(turn);
    assert_eq!((outcome.unwrap_err().kind(), log.len()), (ErrorKind::Cancelled, 0));
}
