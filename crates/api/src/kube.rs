//! Each kind as a resource for kube-rs, with Kubernetes' whole object metadata.
//!
//! `kube::Api::<ironwake_api::kube::Server>::all(client)` reads, watches and patches Servers. Specs
//! are read leniently, so change an object by a patch: writing it back whole would drop the fields
//! of later releases.

use std::borrow::Cow;

use kube_core::{ClusterResourceScope, NamespaceResourceScope, ObjectMeta, Resource, TypeMeta};
use serde::{Deserialize, Serialize};

use crate::{Kind, is_default};

macro_rules! resources {
    ($($kind:ident($spec:ident, $status:ident, $scope:ty)),* $(,)?) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub struct $kind {
            #[serde(flatten)]
            pub types: TypeMeta,
            pub metadata: ObjectMeta,
            #[serde(default)]
            pub spec: crate::$spec,
            #[serde(default, skip_serializing_if = "is_default")]
            pub status: crate::$status,
        }

        impl $kind {
            pub fn new(name: &str, spec: crate::$spec) -> Self {
                Self {
                    types: TypeMeta::resource::<Self>(),
                    metadata: ObjectMeta {
                        name: Some(name.to_owned()),
                        ..ObjectMeta::default()
                    },
                    spec,
                    status: Default::default(),
                }
            }
        }

        impl Resource for $kind {
            type DynamicType = ();
            type Scope = $scope;

            fn kind((): &()) -> Cow<'_, str> {
                Kind::$kind.name().into()
            }

            fn group((): &()) -> Cow<'_, str> {
                Kind::$kind.group().into()
            }

            fn version((): &()) -> Cow<'_, str> {
                Kind::$kind.version().into()
            }

            fn plural((): &()) -> Cow<'_, str> {
                Kind::$kind.plural().into()
            }

            fn meta(&self) -> &ObjectMeta {
                &self.metadata
            }

            fn meta_mut(&mut self) -> &mut ObjectMeta {
                &mut self.metadata
            }
        }
    )*};
}

resources![
    Server(ServerSpec, ServerStatus, ClusterResourceScope),
    ServerClass(ClassSpec, ClassStatus, ClusterResourceScope),
    Environment(EnvironmentSpec, EnvironmentStatus, ClusterResourceScope),
    ServerBinding(BindingSpec, BindingStatus, ClusterResourceScope),
    ServerSet(SetSpec, SetStatus, NamespaceResourceScope),
    ProxmoxSite(SiteSpec, SiteStatus, ClusterResourceScope),
    ProxmoxPool(PoolSpec, PoolStatus, ClusterResourceScope),
    TalosCluster(TalosClusterSpec, TalosClusterStatus, NamespaceResourceScope),
    MetalCluster(MetalClusterSpec, MetalClusterStatus, NamespaceResourceScope),
    MetalMachine(MetalMachineSpec, MetalMachineStatus, NamespaceResourceScope),
];
