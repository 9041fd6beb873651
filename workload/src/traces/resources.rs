//! `resource`: a map that is the same for all spans of a pod.

use arrow_array::ArrayRef;
use rand::Rng;

use super::text::hex;
use super::{PODS, SERVICES, strings};
use crate::maps::map_array;

const ENTRIES: usize = 13;

type Resource = [(&'static str, String); ENTRIES];

#[derive(Clone, Debug)]
pub(super) struct Resources {
    by_pod: Vec<Resource>,
}

impl Resources {
    pub(super) fn new(services: &[String], rng: &mut impl Rng) -> Self {
        let by_pod = (0..PODS).map(|pod| resource(pod, &services[pod % SERVICES], rng));
        Self { by_pod: by_pod.collect() }
    }

    pub(super) fn column(&self, pods: &[usize]) -> ArrayRef {
        let entries = || pods.iter().flat_map(|&pod| &self.by_pod[pod]);
        let keys = strings(entries().map(|(key, _)| key));
        map_array(vec![ENTRIES; pods.len()], keys, strings(entries().map(|(_, value)| value)))
    }
}

fn resource(pod: usize, service: &str, rng: &mut impl Rng) -> Resource {
    let namespace = service.split_once('-').map_or(service, |(word, _)| word);
    [
        ("service.name", service.into()),
        ("service.version", format!("1.{}.0", pod % 7)),
        ("deployment.environment", "production".into()),
        ("cloud.region", format!("region-{}", pod % 3)),
        ("cloud.zone", format!("zone-{}", pod % 9)),
        ("host.name", format!("node-{}", pod % 97)),
        ("k8s.cluster", format!("cluster-{}", pod % 3)),
        ("k8s.namespace", namespace.into()),
        ("k8s.pod.name", format!("{service}-{}", hex(10, rng))),
        ("k8s.pod.uid", hex(32, rng)),
        ("container.id", hex(64, rng)),
        ("sdk.language", ["go", "java", "python"][pod % 3].into()),
        ("sdk.version", "1.30.0".into()),
    ]
}
