{{- if (.Values.grafanaDashboard).enabled }}
{{- $values := .Values.grafanaDashboard }}
{{- /* Under `helm upgrade --reuse-values` from an earlier chart, the default of values.yaml is absent. */}}
{{- $labels := $values.labels | default (dict "grafana_dashboard" "1") }}
{{- $metadata := include "certlet.metadata" (list $ $labels) | fromYaml }}
{{- $_ := set $metadata "name" "certlet-dashboard" }}
{{- with $values.namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with $values.annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
{{- $dashboard := include "certlet.dashboard" . | fromYaml }}
{{- range $i, $panel := $dashboard.panels }}{{ $_ := set $panel "id" (add1 $i) }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- toYaml $metadata | nindent 2 }}
data:
  certlet.json: |
    {{- toPrettyJson $dashboard | nindent 4 }}
{{- end }}
