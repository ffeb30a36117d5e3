{{- $files := list "rbac-common" }}
{{- if ne .Values.mode "standalone" }}{{ $files = append $files "rbac-approver" }}{{ end }}
{{- if ne .Values.mode "plugin" }}{{ $files = append $files "rbac-standalone" }}{{ end }}
{{- if (.Values.restarts).enabled }}{{ $files = append $files "rbac-restarts" }}{{ end }}
{{- if include "certlet.podCertificates" . }}{{ $files = append $files "rbac-pod-certificates" }}{{ end }}

{{- range $object := include "certlet.generated" (prepend $files $) | fromJsonArray }}
  {{- $name := .metadata.name }}
  {{- if .metadata.namespace }}{{ $_ := set .metadata "namespace" $.Release.Namespace }}{{ end }}
  {{- range .subjects }}
    {{- $_ := mergeOverwrite . (eq $name "certlet-approver" | ternary $.Values.certManagerServiceAccount (dict "namespace" $.Release.Namespace)) }}
  {{- end }}

  {{- if and .rules (eq $name "certlet-standalone-cluster") }}
    {{- $rules := list }}
    {{- range .rules }}
      {{- if and ($.Values.certManagerCRDs).enabled (has "customresourcedefinitions" .resources) }}{{/* Helm applies them. */}}
      {{- else if not (has "approve" .verbs) }}
        {{- $rules = append $rules . }}
      {{- else if $.Values.approveSigners }}{{/* A rule with no names would allow every signer. */}}
        {{- $rules = append $rules (set . "resourceNames" $.Values.approveSigners) }}
      {{- end }}
    {{- end }}
    {{- $_ := set . "rules" $rules }}
  {{- end }}

  {{- if and $.Values.namespaces (hasSuffix "-namespaced" $name) }}
    {{- $_ := set . "kind" (trimPrefix "Cluster" .kind) }}
    {{- with .roleRef }}{{ $_ := set . "kind" "Role" }}{{ end }}
    {{- range include "certlet.namespaces" $ | splitList "," }}
      {{- $_ := set $object.metadata "namespace" . }}
---
{{ toYaml $object }}
    {{- end }}
  {{- else }}
---
{{ toYaml $object }}
  {{- end }}
{{- end }}
