//! What the API server says of itself.

use ironwake_lab::KubeApi;

/// How many requests it has answered, of those whose labels (`group="…",verb="…"`) are wanted.
pub fn api_requests(kube: &KubeApi, is_wanted: impl Fn(&str) -> bool) -> u64 {
    let counters = api_counters(kube).into_iter();
    let wanted = counters.filter(|(labels, _)| is_wanted(labels));
    wanted.map(|(_, count)| count).sum()
}

/// Each set of labels, with its count of requests.
pub fn api_counters(kube: &KubeApi) -> Vec<(String, u64)> {
    let metrics = kube.kubectl(["get", "--raw", "/metrics"]).success();
    let counter = |line: &str| {
        let (labels, count) = (line.strip_prefix("apiserver_request_total{")?).split_once("} ")?;
        let count: f64 = count.parse().expect("a counter is a number");
        Some((labels.to_owned(), count as u64))
    };
    let counters = Vec::from_iter(metrics.lines().filter_map(counter));
    assert!(!counters.is_empty(), "the API server counts no requests");
    counters
}
