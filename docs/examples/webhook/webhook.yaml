apiVersion: v1
kind: Namespace
metadata: {name: sandbox}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: owners
  annotations:
    certlet.dev/serving-secret: webhook-tls
webhooks:
  - name: owners.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: shop, name: webhook, path: /validate}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: sandbox}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
