//! What the API server says of itself.

use ironwake_lab::KubeApi;

/// How many requests it has answered, of those whose labels (`group="…",verb="…"`) are wanted.
pub fn api_requests(kube: &KubeApi, is_wanted: impl Fn(&str) -> bool) -> u64 {
    let metrics = kube.kubectl(["get", "--raw", "/metrics"]).success();
    let counts: Vec<(&str, &str)> = (metrics.lines())
        .filter_map(|line| {
            line.strip_prefix("apiserver_request_total{")?
                .split_once("} ")
        })
        .collect();
    assert!(!counts.is_empty(), "the API server counts no requests");
    (counts.iter())
        .filter(|(labels, _)| is_wanted(labels))
        .map(|(_, count)| count.parse::<f64>().expect("a counter is a number") as u64)
        .sum()
}
