{{- range .Values.extraObjects }}
---
{{ if kindIs "string" . }}{{ tpl . $ }}{{ else }}{{ merge (deepCopy .) (dict "metadata" (dict "labels" (include "certlet.labels" $ | fromYaml))) | toYaml }}{{ end }}
{{- end }}
