{{/*
Names are fixed: a cluster has one certlet, and its tools look for it by name.
A value that an earlier chart lacks is absent under `helm upgrade --reuse-values`.
*/}}

{{- define "certlet.selector" -}}
app.kubernetes.io/name: certlet
{{- end }}

{{- define "certlet.labels" -}}
{{- $own := set (include "certlet.selector" . | fromYaml) "app.kubernetes.io/managed-by" .Release.Service }}
{{- merge $own (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/* The metadata of an object named certlet. Takes (list $ LABELS). */}}
{{- define "certlet.metadata" -}}
{{- $root := first . -}}
name: certlet
namespace: {{ $root.Release.Namespace | quote }}
{{- $given := omit (last . | default dict) "app.kubernetes.io/name" "app.kubernetes.io/managed-by" }}
labels: {{- mergeOverwrite (include "certlet.labels" $root | fromYaml) $given | toYaml | nindent 2 }}
{{- end }}

{{/* For what would take users' objects with it if it went with the release. */}}
{{- define "certlet.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{/* The namespaces that get Roles, with commas between; nothing if all are served. */}}
{{- define "certlet.namespaces" -}}
{{- with .Values.namespaces }}{{ append . $.Release.Namespace | uniq | sortAlpha | join "," }}{{ end }}
{{- end }}

{{/* The version in which the cluster is known to serve MutatingAdmissionPolicy, or nothing. */}}
{{- define "certlet.servedPolicyVersion" -}}
{{- $served := "" }}
{{- range list "v1beta1" "v1" }}
  {{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}{{ $served = . }}{{ end }}
{{- end }}
{{- $served }}
{{- end }}

{{/*
The version of the release's mutating policies, or nothing if it has none. auto passes over
v1beta1, since Helm cannot upgrade a release that holds a version which is no longer served.
*/}}
{{- define "certlet.policyVersion" -}}
{{- $served := include "certlet.servedPolicyVersion" . | default .Values.guard.apiVersion }}
{{- $enabled := toString .Values.guard.enabled }}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") (eq $served "v1")) }}
  {{- $served | default (semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version | ternary "v1" "v1beta1") }}
{{- end }}
{{- end }}

{{/* Something if the release has the rights for pod certificates, else nothing. */}}
{{- define "certlet.podCertificates" -}}
{{- $apis := .Capabilities.APIVersions }}
{{- $served := or ($apis.Has "certificates.k8s.io/v1/PodCertificateRequest") ($apis.Has "certificates.k8s.io/v1/ClusterTrustBundle") }}
{{- $enabled := toString (.Values.podCertificates).enabled }}
{{- if or (eq $enabled "true") (and (ne $enabled "false") $served) }}true{{ end }}
{{- end }}

{{/* The fields of DEFAULTS, each replaced by that of GIVEN or removed by its null, as YAML. Takes (list DEFAULTS GIVEN). */}}
{{- define "certlet.override" -}}
{{- $fields := first . }}
{{- range $field, $value := last . }}
  {{- if kindIs "invalid" $value }}{{ $_ := unset $fields $field }}{{ else }}{{ $_ := set $fields $field $value }}{{ end }}
{{- end }}
{{- toYaml $fields }}
{{- end }}

{{/* The labelled objects of files in generated/, as a JSON list. Takes (list $ NAME...). */}}
{{- define "certlet.generated" -}}
{{- $root := first . }}
{{- $objects := list }}
{{- range rest . }}
  {{- $file := printf "generated/%s.yaml" . }}
  {{- range regexSplit "(?m)^---\r?$" ($root.Files.Get $file | required (printf "the chart lacks %s" $file)) -1 }}
    {{- $labels := dict "metadata" (dict "labels" (include "certlet.labels" $root | fromYaml)) }}
    {{- $objects = append $objects (merge (fromYaml .) $labels) }}
  {{- end }}
{{- end }}
{{- toJson $objects }}
{{- end }}
