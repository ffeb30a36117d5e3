{{/*
The PromQL that the dashboard's panels are built from. Each query has one series for each object:
`max by` drops the pod and the job, so that neither a change of leader nor a second scrape job counts
an object twice. $namespace is a variable of the dashboard.
*/}}

{{/*
A metric whose name certlet shares with cert-manager, from whichever of the two reports it. cert-manager's
chart scrapes without honorLabels, which moves the object's namespace to the label exported_namespace.
Takes (list METRIC MATCHER...).
*/}}
{{- define "certlet.query.shared" -}}
{{- $honored := concat (rest .) (list `namespace=~"$namespace"` `exported_namespace=""`) | join ", " }}
{{- $exported := append (rest .) `exported_namespace=~"$namespace"` | join ", " -}}
label_replace(
    {{ printf "%s{%s}" (first .) $honored }}
    or {{ printf "%s{%s}" (first .) $exported }},
    "namespace", "$1", "exported_namespace", "(.+)")
{{- end }}

{{/* The namespaces of the objects that the dashboard shows. */}}
{{- define "certlet.query.namespaces" -}}
count by (namespace) (label_replace({__name__=~"certlet_.+|certmanager_(certificate|issuer)_ready_status", name!=""}, "namespace", "$1", "exported_namespace", "(.+)"))
{{- end }}

{{/*
1 for each Certificate, issuer and import that is Ready, and 0 for the others. Prometheus gives a ClusterIssuer's
series the namespace of the pod. So $namespace is matched against a label that no series has, which only All matches.
*/}}
{{- define "certlet.query.ready" -}}
max by (kind, namespace, name) (
  label_replace({{ include "certlet.query.shared" (list "certmanager_certificate_ready_status" `condition="True"`) }}, "kind", "Certificate", "", "")
  or label_replace({{ include "certlet.query.shared" (list "certmanager_issuer_ready_status" `condition="True"`) }}, "kind", "Issuer", "", "")
  or label_replace(max by (name) (certmanager_clusterissuer_ready_status{condition="True", no_namespace=~"$namespace"}), "kind", "ClusterIssuer", "", "")
  or label_replace(certlet_import_ready{namespace=~"$namespace"}, "kind", "CertificateImport", "", "")
  or certlet_issuer_ready{namespace=~"$namespace"})
{{- end }}

{{/*
The seconds that each Certificate and import has left. Only certlet knows when a chain ends before its leaf.
A Certificate that has never been issued reports the time 0, and is left out.
*/}}
{{- define "certlet.query.timeLeft" -}}
min by (kind, namespace, name) (
  label_replace(certlet_certificate_chain_expiration_timestamp_seconds{namespace=~"$namespace"}, "kind", "Certificate", "", "")
  or label_replace({{ include "certlet.query.shared" (list "certmanager_certificate_expiration_timestamp_seconds") }} > 0, "kind", "Certificate", "", "")
  or label_replace(certlet_import_expiration_timestamp_seconds{namespace=~"$namespace"}, "kind", "CertificateImport", "", "")
) - time()
{{- end }}

{{/* The seconds since each issued Certificate was due for renewal, which are negative until then. */}}
{{- define "certlet.query.overdue" -}}
time() - max by (namespace, name) ({{ include "certlet.query.shared" (list "certmanager_certificate_renewal_timestamp_seconds") }} > 0)
{{- end }}

{{/* The seconds for which each rotation has been in progress. */}}
{{- define "certlet.query.rotating" -}}
time() - max by (kind, namespace, name, step) (certlet_rotation_start_timestamp_seconds{namespace=~"$namespace"})
{{- end }}

{{/* The rotations that are stuck. */}}
{{- define "certlet.query.stuck" -}}
max by (kind, namespace, name, step) (certlet_rotation_stuck{namespace=~"$namespace"}) == 1
{{- end }}

{{/* 1 for each injected target and published ConfigMap that holds its roots, and 0 for the others. */}}
{{- define "certlet.query.targetsInSync" -}}
max by (kind, namespace, name, issuer) (
  certlet_target_in_sync{namespace=~"$namespace"}
  or label_replace(certlet_published_in_sync{namespace=~"$namespace"}, "kind", "ConfigMap", "", ""))
{{- end }}

{{/* 1 for each workload whose pods all have its present TLS material, and 0 for the others. */}}
{{- define "certlet.query.workloadsInSync" -}}
max by (kind, namespace, name) (certlet_workload_in_sync{namespace=~"$namespace"})
{{- end }}

{{/* The rollouts of each workload in the dashboard's time range. Each leader counts its own, so the pods are added up. */}}
{{- define "certlet.query.restarts" -}}
sum by (kind, namespace, name) (
  max by (kind, namespace, name, pod) (round(increase(certlet_workload_restarts_total{namespace=~"$namespace"}[$__range]))))
{{- end }}

{{/* Counts a query's series. With none it is 0 while a leader reports, and has no value otherwise. */}}
{{- define "certlet.query.count" -}}
count({{ . }}) or 0 * max(certlet_standalone)
{{- end }}
