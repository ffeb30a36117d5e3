apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Service
metadata: {name: webhook, namespace: shop}
spec:
  selector: {app: webhook}
  ports:
    - {port: 443, targetPort: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: webhook, namespace: shop}
spec:
  selector:
    matchLabels: {app: webhook}
  template:
    metadata:
      labels: {app: webhook}
    spec:
      containers:
        - name: webhook
          image: webhook:dev
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 8443, path: /readyz}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: webhook-tls}
