//! What `EXPLAIN ANALYZE` shows of a scan.

use dally::internal::StripeEvent;
use datafusion::physical_plan::metrics::{
    Count, ExecutionPlanMetricsSet, MetricBuilder, MetricType,
};

/// Those of one partition.
#[derive(Clone, Default)]
pub struct Metrics {
    pub files_pruned: Count,
    bytes_scanned: Count,
    read_requests: Count,
    bytes_deferred: Count,
    stripes_opened: Count,
    stripes_pruned: Count,
}

impl Metrics {
    pub fn new(set: &ExecutionPlanMetricsSet, partition: usize) -> Self {
        let builder = || MetricBuilder::new(set).with_type(MetricType::Summary);
        Self {
            bytes_scanned: builder().bytes_counter("bytes_scanned", partition),
            read_requests: builder().counter("read_requests", partition),
            files_pruned: builder().counter("files_pruned", partition),
            bytes_deferred: builder().bytes_counter("bytes_deferred", partition),
            stripes_opened: builder().counter("stripes_opened", partition),
            stripes_pruned: builder().counter("stripes_pruned", partition),
        }
    }

    pub fn record_read(&self, bytes: usize) {
        self.bytes_scanned.add(bytes);
        self.read_requests.add(1);
    }

    pub fn record(&self, event: StripeEvent) {
        match event {
            StripeEvent::Pruned => self.stripes_pruned.add(1),
            StripeEvent::Opened { deferred_bytes } => {
                self.stripes_opened.add(1);
                self.bytes_deferred.add(deferred_bytes as usize);
            }
        }
    }
}
