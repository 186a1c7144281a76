//! TalosClusters, each with its nodes and what is being done to them.

use std::sync::Arc;

use axum::extract::{Query, State};
use ironwake_api::{ClusterPhase, NodeStatus, Resource, TalosCluster};
use jiff::Timestamp;
use maud::{Markup, html};

use super::claims::anchor;
use super::paging::Paged;
use crate::ui::Dashboard;
use crate::ui::filter::Filter;
use crate::ui::layout::{Page, Tab};
use crate::ui::parts::{self, age, clean, joined, number, prose, server_path};

pub async fn show(State(ui): State<Arc<Dashboard>>, Query(filter): Query<Filter>) -> Page {
    let clusters = ui.cache.index().fleet().talos_clusters.clone();
    let body = html! {
        header.heading { h1 { "Clusters " span.muted { (number(clusters.len())) } } }
        @if clusters.is_empty() {
            section.card aria-label="Clusters" { div.empty {
                h2 { "There is no cluster" }
                p { "A TalosCluster makes one of accepted machines." }
            } }
        }
        @for cluster in clusters.values() { (card(cluster, &filter.page, ui.cache.now())) }
    };
    Page::live(&ui, Tab::Clusters, "Clusters", body)
}

fn card(cluster: &TalosCluster, page: &str, now: Timestamp) -> Markup {
    let (key, status) = (cluster.key(), &cluster.status);
    // A status that is about an earlier spec must not call the cluster ready.
    let phase = status
        .phase
        .filter(|_| status.observed_generation == cluster.metadata.generation);
    let shown =
        (status.conditions.iter()).filter(|it| it.r#type == "Ready" || !it.severity.is_empty());
    let paged = Paged::of(&status.nodes, page);
    let body = html! {
        div.summary {
            p {
                span.tag.good[phase == Some(ClusterPhase::Ready)] { (phase.map_or("Pending".to_owned(), |it| format!("{it:?}"))) }
                @if let Some(taken) = status.last_snapshot { span.muted { " Last snapshot of etcd: " (age(taken, now)) } }
            }
            @for condition in shown.filter(|_| phase.is_some()) {
                p.warn[!condition.severity.is_empty()] { (prose(&condition.message)) }
            }
        }
        @if !status.nodes.is_empty() {
            table.rows.nodes {
                thead { tr {
                    th.name scope="col" { "Node" }
                    th scope="col" { "Talos" }
                    th scope="col" { "State" }
                    th.status scope="col" { "Status" }
                } }
                tbody { @for node in paged.items { (row(node)) } }
            }
            (paged.footer(|page| format!("/clusters?page={page}")))
        }
    };
    let version = format!("Kubernetes {}", status.kubernetes_version);
    let version = if status.kubernetes_version.is_empty() {
        ""
    } else {
        &version
    };
    parts::section(
        &anchor(&key),
        &key.name,
        &joined([&*key.namespace, version, &status.endpoint]),
        body,
    )
}

fn row(node: &NodeStatus) -> Markup {
    let name = if node.name.is_empty() {
        &node.server
    } else {
        &node.name
    };
    let etcd = if node.etcd.is_empty() {
        String::new()
    } else {
        format!("etcd: {}", node.etcd)
    };
    let config = if node.config.is_empty() {
        String::new()
    } else {
        format!("config: {}", node.config)
    };
    html! {
        tr {
            td.name {
                a data-row href=(server_path(&node.server)) { (clean(name)) }
                small { (joined([&node.server_set, &node.address])) }
            }
            td data-label="Talos" {
                @if node.version.is_empty() { span.muted { "No answer yet" } }
                @else { (joined([&node.version, &node.stage])) }
            }
            td data-label="State" {
                span.tag.good[node.ready] { @if node.ready { "Ready" } @else { "Not ready" } }
                small { (joined([etcd, config])) }
            }
            td.status { p.warn[node.config == "drifted"] { (prose(&node.message)) } }
        }
    }
}
