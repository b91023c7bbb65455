//! The fields of a pod template, with their protobuf numbers and the API server's defaults.
//!
//! It follows `generated.proto` and `defaults.go` of `core/v1`. It leaves out what the record of a
//! template holds in full (labels, node selector, affinity, spread constraints, host ports), and the
//! in-tree volume types that Kubernetes has removed.

use self::Shape::*;

pub struct Field {
    pub number: u32,
    pub name: &'static str,
    pub shape: Shape,
}

/// The type of a field, or of each item of a list.
#[derive(Clone, Copy)]
pub enum Shape {
    /// A string or an integer, with the values that mean the same as its absence.
    Scalar(&'static [&'static str]),
    Boolean(&'static [&'static str]),
    Quantity,
    IntOrString,
    /// A string whose default comes from the message's `Alias` or `Image` field.
    Derived,
    /// A deprecated name of the message's `Derived` field.
    Alias,
    /// An image reference. Its tag decides the default pull policy.
    Image,
    Map,
    QuantityMap,
    /// A message that differs from its absence even when it is empty.
    Optional(&'static [Field]),
    /// A message that is the same when empty as when absent.
    Struct(&'static [Field]),
    /// A message whose fields JSON has in the enclosing object.
    Inline(&'static [Field]),
}

/// A string, or an integer that differs from its absence even when it is 0.
const VALUE: Shape = Scalar(&[]);
const INTEGER: Shape = Scalar(&["0"]);
const FLAG: Shape = Boolean(&["false"]);
const OPTIONAL_FLAG: Shape = Boolean(&[]);
const FILE_MODE: Shape = Scalar(&["420"]);

macro_rules! schema {
    ($($visibility:vis $message:ident { $($number:literal $name:ident: $shape:expr),* $(,)? })*) => {$(
        $visibility const $message: &[Field] =
            &[$(Field { number: $number, name: stringify!($name), shape: $shape }),*];
    )*};
}

schema! {
    pub TEMPLATE { 1 metadata: Struct(METADATA), 2 spec: Struct(POD) }
    METADATA { 1 name: VALUE, 3 namespace: VALUE, 12 annotations: Map, 14 finalizers: VALUE }
    POD {
        1 volumes: Struct(VOLUME), 2 containers: Struct(CONTAINER), 20 initContainers: Struct(CONTAINER),
        3 restartPolicy: Scalar(&["Always"]), 4 terminationGracePeriodSeconds: Scalar(&["30"]),
        5 activeDeadlineSeconds: VALUE, 6 dnsPolicy: Scalar(&["ClusterFirst"]),
        8 serviceAccountName: Derived, 9 serviceAccount: Alias,
        21 automountServiceAccountToken: OPTIONAL_FLAG, 12 hostPID: FLAG, 13 hostIPC: FLAG,
        14 securityContext: Struct(POD_SECURITY), 15 imagePullSecrets: Struct(REFERENCE),
        16 hostname: VALUE, 17 subdomain: VALUE, 19 schedulerName: Scalar(&["default-scheduler"]),
        22 tolerations: Struct(TOLERATION), 23 hostAliases: Struct(HOST_ALIAS), 25 priority: VALUE,
        26 dnsConfig: Optional(DNS), 27 shareProcessNamespace: OPTIONAL_FLAG,
        28 readinessGates: Struct(READINESS_GATE), 29 runtimeClassName: VALUE,
        30 enableServiceLinks: OPTIONAL_FLAG, 35 setHostnameAsFQDN: OPTIONAL_FLAG,
        36 os: Optional(REFERENCE), 37 hostUsers: OPTIONAL_FLAG, 38 schedulingGates: Struct(REFERENCE),
        39 resourceClaims: Struct(RESOURCE_CLAIM), 40 resources: Struct(RESOURCES),
        41 hostnameOverride: VALUE,
    }
    REFERENCE { 1 name: VALUE }
    PAIR { 1 name: VALUE, 2 value: VALUE }
    TOLERATION { 2 operator: VALUE, 5 tolerationSeconds: VALUE }
    HOST_ALIAS { 1 ip: VALUE, 2 hostnames: VALUE }
    DNS { 1 nameservers: VALUE, 2 searches: VALUE, 3 options: Struct(PAIR) }
    READINESS_GATE { 1 conditionType: VALUE }
    RESOURCE_CLAIM { 1 name: VALUE, 3 resourceClaimName: VALUE, 4 resourceClaimTemplateName: VALUE }

    CONTAINER {
        1 name: VALUE, 2 image: Image, 14 imagePullPolicy: Derived, 3 command: VALUE, 4 args: VALUE,
        7 env: Struct(VARIABLE), 19 envFrom: Struct(VARIABLE_SET), 5 workingDir: VALUE,
        6 ports: Struct(PORT), 8 resources: Struct(RESOURCES), 9 volumeMounts: Struct(MOUNT),
        10 livenessProbe: Optional(PROBE), 11 readinessProbe: Optional(PROBE),
        22 startupProbe: Optional(PROBE), 12 lifecycle: Optional(LIFECYCLE),
        13 terminationMessagePath: Scalar(&["/dev/termination-log"]),
        20 terminationMessagePolicy: Scalar(&["File"]), 15 securityContext: Optional(SECURITY),
        16 stdin: FLAG, 17 stdinOnce: FLAG, 18 tty: FLAG, 21 volumeDevices: Struct(DEVICE),
        23 resizePolicy: Struct(RESIZE_POLICY), 24 restartPolicy: VALUE,
        25 restartPolicyRules: Struct(RESTART_RULE),
    }
    PORT { 1 name: VALUE, 3 containerPort: INTEGER, 4 protocol: Scalar(&["TCP"]) }
    RESOURCES { 1 limits: QuantityMap, 2 requests: QuantityMap, 3 claims: Struct(CLAIM_REQUEST) }
    CLAIM_REQUEST { 1 name: VALUE, 2 request: VALUE }
    MOUNT {
        1 name: VALUE, 2 readOnly: FLAG, 3 mountPath: VALUE, 4 subPath: VALUE, 5 mountPropagation: VALUE,
        6 subPathExpr: VALUE, 7 recursiveReadOnly: VALUE, 8 bindMountOptions: VALUE,
    }
    DEVICE { 1 name: VALUE, 2 devicePath: VALUE }
    RESIZE_POLICY { 1 resourceName: VALUE, 2 restartPolicy: VALUE }
    RESTART_RULE { 1 action: VALUE, 2 exitCodes: Optional(EXIT_CODES) }
    EXIT_CODES { 1 operator: VALUE, 2 values: VALUE }

    VARIABLE { 1 name: VALUE, 2 value: VALUE, 3 valueFrom: Optional(VARIABLE_SOURCE) }
    VARIABLE_SOURCE {
        1 fieldRef: Optional(FIELD_REFERENCE), 2 resourceFieldRef: Optional(RESOURCE_REFERENCE),
        3 configMapKeyRef: Optional(KEY_REFERENCE), 4 secretKeyRef: Optional(KEY_REFERENCE),
        5 fileKeyRef: Optional(FILE_KEY_REFERENCE),
    }
    FIELD_REFERENCE { 1 apiVersion: Scalar(&["v1"]), 2 fieldPath: VALUE }
    RESOURCE_REFERENCE { 1 containerName: VALUE, 2 resource: VALUE, 3 divisor: Quantity }
    KEY_REFERENCE { 1 reference: Inline(REFERENCE), 2 key: VALUE, 3 optional: OPTIONAL_FLAG }
    FILE_KEY_REFERENCE { 1 volumeName: VALUE, 2 path: VALUE, 3 key: VALUE, 4 optional: FLAG }
    VARIABLE_SET { 1 prefix: VALUE, 2 configMapRef: Optional(SET_REFERENCE), 3 secretRef: Optional(SET_REFERENCE) }
    SET_REFERENCE { 1 reference: Inline(REFERENCE), 2 optional: OPTIONAL_FLAG }

    PROBE {
        1 handler: Inline(PROBE_HANDLER), 2 initialDelaySeconds: INTEGER,
        3 timeoutSeconds: Scalar(&["0", "1"]), 4 periodSeconds: Scalar(&["0", "10"]),
        5 successThreshold: Scalar(&["0", "1"]), 6 failureThreshold: Scalar(&["0", "3"]),
        7 terminationGracePeriodSeconds: VALUE,
    }
    PROBE_HANDLER { 1 exec: Optional(EXEC), 2 httpGet: Optional(HTTP), 3 tcpSocket: Optional(TCP), 4 grpc: Optional(GRPC) }
    LIFECYCLE { 1 postStart: Optional(HOOK), 2 preStop: Optional(HOOK), 3 stopSignal: VALUE }
    HOOK { 1 exec: Optional(EXEC), 2 httpGet: Optional(HTTP), 3 tcpSocket: Optional(TCP), 4 sleep: Optional(SLEEP) }
    EXEC { 1 command: VALUE }
    HTTP {
        1 path: Scalar(&["/"]), 2 port: IntOrString, 3 host: VALUE, 4 scheme: Scalar(&["HTTP"]),
        5 httpHeaders: Struct(PAIR),
    }
    TCP { 1 port: IntOrString, 2 host: VALUE }
    GRPC { 1 port: INTEGER, 2 service: VALUE }
    SLEEP { 1 seconds: INTEGER }

    POD_SECURITY {
        1 seLinuxOptions: Optional(SELINUX), 2 runAsUser: VALUE, 3 runAsNonRoot: OPTIONAL_FLAG,
        4 supplementalGroups: VALUE, 5 fsGroup: VALUE, 6 runAsGroup: VALUE, 7 sysctls: Struct(PAIR),
        8 windowsOptions: Optional(WINDOWS), 9 fsGroupChangePolicy: VALUE,
        10 seccompProfile: Optional(PROFILE), 11 appArmorProfile: Optional(PROFILE),
        12 supplementalGroupsPolicy: VALUE, 13 seLinuxChangePolicy: VALUE,
    }
    SECURITY {
        1 capabilities: Optional(CAPABILITIES), 2 privileged: OPTIONAL_FLAG,
        3 seLinuxOptions: Optional(SELINUX), 4 runAsUser: VALUE, 5 runAsNonRoot: OPTIONAL_FLAG,
        6 readOnlyRootFilesystem: OPTIONAL_FLAG, 7 allowPrivilegeEscalation: OPTIONAL_FLAG,
        8 runAsGroup: VALUE, 9 procMount: Scalar(&["Default"]), 10 windowsOptions: Optional(WINDOWS),
        11 seccompProfile: Optional(PROFILE), 12 appArmorProfile: Optional(PROFILE),
    }
    CAPABILITIES { 1 add: VALUE, 2 drop: VALUE }
    SELINUX { 1 user: VALUE, 2 role: VALUE, 3 type: VALUE, 4 level: VALUE }
    WINDOWS {
        1 gmsaCredentialSpecName: VALUE, 2 gmsaCredentialSpec: VALUE, 3 runAsUserName: VALUE,
        4 hostProcess: OPTIONAL_FLAG,
    }
    PROFILE { 1 type: VALUE, 2 localhostProfile: VALUE }

    VOLUME { 1 name: VALUE, 2 source: Inline(VOLUME_SOURCE) }
    VOLUME_SOURCE {
        // A volume without a source is an `emptyDir`.
        2 emptyDir: Struct(EMPTY_DIR), 1 hostPath: Optional(HOST_PATH), 6 secret: Optional(SECRET_VOLUME),
        19 configMap: Optional(CONFIG_MAP_VOLUME), 10 persistentVolumeClaim: Optional(CLAIM_VOLUME),
        26 projected: Optional(PROJECTED), 16 downwardAPI: Optional(DOWNWARD_API), 28 csi: Optional(CSI),
        29 ephemeral: Optional(EPHEMERAL), 30 image: Optional(IMAGE_VOLUME), 7 nfs: Optional(NFS),
        8 iscsi: Optional(ISCSI), 17 fc: Optional(FIBRE_CHANNEL), 12 flexVolume: Optional(FLEX),
        3 gcePersistentDisk: Optional(GCE_DISK), 4 awsElasticBlockStore: Optional(VOLUME_ID),
        13 cinder: Optional(VOLUME_ID), 24 portworxVolume: Optional(VOLUME_ID),
        18 azureFile: Optional(AZURE_FILE), 22 azureDisk: Optional(AZURE_DISK),
        20 vsphereVolume: Optional(VSPHERE),
    }
    EMPTY_DIR { 1 medium: VALUE, 2 sizeLimit: Quantity }
    HOST_PATH { 1 path: VALUE, 2 type: VALUE }
    SECRET_VOLUME { 1 secretName: VALUE, 2 items: Struct(KEY_FILE), 3 defaultMode: FILE_MODE, 4 optional: OPTIONAL_FLAG }
    CONFIG_MAP_VOLUME {
        1 reference: Inline(REFERENCE), 2 items: Struct(KEY_FILE), 3 defaultMode: FILE_MODE,
        4 optional: OPTIONAL_FLAG,
    }
    KEY_FILE { 1 key: VALUE, 2 path: VALUE, 3 mode: VALUE }
    CLAIM_VOLUME { 1 claimName: VALUE, 2 readOnly: FLAG }
    PROJECTED { 1 sources: Struct(PROJECTION), 2 defaultMode: FILE_MODE }
    PROJECTION {
        1 secret: Optional(CONFIG_MAP_VOLUME), 2 downwardAPI: Optional(DOWNWARD_API),
        3 configMap: Optional(CONFIG_MAP_VOLUME), 4 serviceAccountToken: Optional(TOKEN),
        5 clusterTrustBundle: Optional(TRUST_BUNDLE), 6 podCertificate: Optional(CERTIFICATE),
    }
    TOKEN { 1 audience: VALUE, 2 expirationSeconds: Scalar(&["3600"]), 3 path: VALUE }
    TRUST_BUNDLE { 1 name: VALUE, 2 signerName: VALUE, 4 path: VALUE, 5 optional: OPTIONAL_FLAG }
    CERTIFICATE {
        1 signerName: VALUE, 2 keyType: VALUE, 3 maxExpirationSeconds: Scalar(&["86400"]),
        4 credentialBundlePath: VALUE, 5 keyPath: VALUE, 6 certificateChainPath: VALUE,
    }
    DOWNWARD_API { 1 items: Struct(DOWNWARD_FILE), 2 defaultMode: FILE_MODE }
    DOWNWARD_FILE {
        1 path: VALUE, 2 fieldRef: Optional(FIELD_REFERENCE),
        3 resourceFieldRef: Optional(RESOURCE_REFERENCE), 4 mode: VALUE,
    }
    CSI {
        1 driver: VALUE, 2 readOnly: OPTIONAL_FLAG, 3 fsType: VALUE, 4 volumeAttributes: Map,
        5 nodePublishSecretRef: Optional(REFERENCE),
    }
    EPHEMERAL { 1 volumeClaimTemplate: Optional(CLAIM) }
    CLAIM { 1 metadata: Struct(CLAIM_METADATA), 2 spec: Struct(CLAIM_SPEC) }
    CLAIM_METADATA { 11 labels: Map, 12 annotations: Map }
    CLAIM_SPEC {
        1 accessModes: VALUE, 2 resources: Struct(RESOURCES), 3 volumeName: VALUE,
        6 volumeMode: Scalar(&["Filesystem"]), 7 dataSource: Optional(DATA_SOURCE),
        8 dataSourceRef: Optional(DATA_SOURCE), 9 volumeAttributesClassName: VALUE,
    }
    DATA_SOURCE { 1 apiGroup: VALUE, 2 kind: VALUE, 3 name: VALUE, 4 namespace: VALUE }
    IMAGE_VOLUME { 1 reference: Image, 2 pullPolicy: Derived }
    NFS { 1 server: VALUE, 2 path: VALUE, 3 readOnly: FLAG }
    ISCSI { 1 targetPortal: VALUE, 2 iqn: VALUE, 3 lun: INTEGER, 6 readOnly: FLAG }
    FIBRE_CHANNEL { 1 targetWWNs: VALUE, 2 lun: VALUE, 4 readOnly: FLAG, 5 wwids: VALUE }
    FLEX { 1 driver: VALUE, 3 secretRef: Optional(REFERENCE), 4 readOnly: FLAG, 5 options: Map }
    GCE_DISK { 1 pdName: VALUE, 4 readOnly: FLAG }
    VOLUME_ID { 1 volumeID: VALUE }
    AZURE_FILE { 1 secretName: VALUE, 2 shareName: VALUE, 3 readOnly: FLAG }
    AZURE_DISK { 1 diskName: VALUE, 2 diskURI: VALUE }
    VSPHERE { 1 volumePath: VALUE }
}
