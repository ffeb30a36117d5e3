{{- $version := include "certlet.policyVersion" . }}
{{- $files := list "policy-rights" }}
{{- if ne .Values.mode "plugin" }}{{ $files = append $files "policy-validation" }}{{ end }}
{{- if $version }}{{ $files = append $files "policy-guard" }}{{ end }}
{{- if and $version (ne .Values.mode "plugin") }}{{ $files = append $files "policy-identity" }}{{ end }}
{{- if (.Values.restarts).enabled }}{{ $files = append $files "policy-restarts" }}{{ end }}

{{- range include "certlet.generated" (prepend $files $) | fromJsonArray }}
  {{- if hasPrefix "Mutating" .kind }}
    {{- $_ := set . "apiVersion" (printf "admissionregistration.k8s.io/%s" $version) }}
  {{- end }}
  {{- range .spec.matchConditions }}
    {{- $_ := set . "expression" (replace "system:serviceaccount:certlet:" (printf "system:serviceaccount:%s:" $.Release.Namespace) .expression) }}
  {{- end }}
---
{{ toYaml . }}
{{- end }}
