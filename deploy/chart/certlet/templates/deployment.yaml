{{- $args := list "run" (printf "--mode=%s" .Values.mode) }}
{{- with include "certlet.namespaces" . }}{{ $args = append $args (printf "--namespaces=%s" .) }}{{ end }}
{{- if (.Values.certManagerCRDs).enabled }}{{ $args = append $args "--install-crds=false" }}{{ end }}
{{- if (.Values.restarts).enabled }}
  {{- $args = append $args "--restarts" }}
  {{- with .Values.restarts.concurrent }}{{ $args = append $args (printf "--concurrent-restarts=%d" (int .)) }}{{ end }}
{{- end }}
{{- $signers := join "," .Values.approveSigners }}
{{- if ne $signers "issuers.cert-manager.io/*,clusterissuers.cert-manager.io/*,certletissuers.certlet.dev/*,certletclusterissuers.certlet.dev/*" }}
  {{- $args = append $args (printf "--approve-signers=%s" $signers) }}
{{- end }}
{{- range $arg := .Values.extraArgs }}
  {{- with get (dict "--mode" "mode" "--namespaces" "namespaces" "--approve-signers" "approveSigners" "--restarts" "restarts.enabled") (splitList "=" $arg | first) }}
    {{- fail (printf "extraArgs: found %q; set the value %s instead, which also sets the permissions" $arg .) }}
  {{- end }}
  {{- $args = append $args $arg }}
{{- end }}

{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- with .Values.image.digest }}{{ $image = printf "%s@%s" $image . }}{{ end }}

{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- if not .Values.serviceMonitor.enabled }}{{/* Both would scrape it twice. */}}
  {{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" "9402") }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "certlet.metadata" (list $ nil) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "certlet.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "certlet.selector" . | fromYaml) (.Values.podLabels | default dict) (.Values.commonLabels | default dict) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: certlet
      enableServiceLinks: false
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if and (gt (int .Values.replicas) 1) (not .Values.topologySpreadConstraints) }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "certlet.selector" . | nindent 14 }}
      {{- end }}
      {{- $restrictedPod := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{- include "certlet.override" (list $restrictedPod .Values.podSecurityContext) | nindent 8 }}
      containers:
        - name: certlet
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{- toYaml $args | nindent 12 }}
          {{- with .Values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: 9402
            - name: health
              containerPort: 9403
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 5
            timeoutSeconds: 5
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- $restrictedContainer := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
          securityContext: {{- include "certlet.override" (list $restrictedContainer .Values.securityContext) | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
