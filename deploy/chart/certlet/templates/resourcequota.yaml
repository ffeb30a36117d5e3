{{- /* Outside kube-system, GKE admits a pod of these classes only under a quota that names the class. */}}
{{- if and (has .Values.priorityClassName (list "system-cluster-critical" "system-node-critical")) (ne .Release.Namespace "kube-system") }}
apiVersion: v1
kind: ResourceQuota
metadata: {{- include "certlet.metadata" (list $ nil) | nindent 2 }}
spec:
  hard:
    pods: "100" # not meant as a limit: a rollout's old and new pods all count
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName }}]}
{{- end }}
