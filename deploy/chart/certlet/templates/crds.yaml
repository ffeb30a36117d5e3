{{- /*
The CRDs are templates, since Helm never upgrades what is in crds/. cert-manager's are
there only on request, since they could overwrite those of a real cert-manager.
*/}}
{{- $files := list "crd-certlet" }}
{{- if (.Values.certManagerCRDs).enabled }}
  {{- if eq .Values.mode "plugin" }}{{ fail "certManagerCRDs.enabled: found true in plugin mode, where the CRDs are cert-manager's own; want false" }}{{ end }}
  {{- $files = append $files "crd-cert-manager" }}
{{- end }}

{{- range include "certlet.generated" (prepend $files $) | fromJsonArray }}
  {{- if semverCompare "<1.31.0-0" $.Capabilities.KubeVersion.Version }}{{/* The API server would drop the field, which then shows as drift. */}}
    {{- range .spec.versions }}{{ $_ := unset . "selectableFields" }}{{ end }}
  {{- end }}
---
{{ merge . (dict "metadata" (dict "annotations" (include "certlet.keep" $ | fromYaml))) | toYaml }}
{{- end }}
