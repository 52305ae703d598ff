# Two replicas behind a headless service, whose name gives clients every ready pod's address.
# docs/guides/cluster.md lists what to create first: the image, two secrets and a volume claim.
#
# Not run on a cluster: the tests check it against Kubernetes' schemas, and run its arguments,
# environment and probes against the binary.
apiVersion: v1
kind: Service
metadata:
  name: tokenfeed
spec:
  clusterIP: None
  selector:
    app: tokenfeed
  ports:
    - name: grpc
      port: 7070
      targetPort: grpc
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tokenfeed
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app: tokenfeed
  template:
    metadata:
      labels:
        app: tokenfeed
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      terminationGracePeriodSeconds: 15
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: tokenfeed
      containers:
        - name: tokenfeed
          image: registry.example.com/tokenfeed:0.2.0
          args:
            - serve
            - /data/web
            - --listen=:7070
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --metrics=:9090
            - --log-format=json
            - --drain=3s
          env:
            - name: TOKENFEED_TOKEN
              valueFrom:
                secretKeyRef:
                  name: tokenfeed-token
                  key: token
            - name: TOKENFEED_CACHE
              value: /cache/tokenfeed
          ports:
            - name: grpc
              containerPort: 7070
            - name: metrics
              containerPort: 9090
          # The kubelet's gRPC probe cannot speak TLS.
          readinessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          # There is no memory limit, since it would also bound the page cache that holds the data.
          resources:
            requests:
              cpu: "2"
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /data
              readOnly: true
            # With no subPath, a renewed secret reaches the running server.
            - name: tls
              mountPath: /tls
              readOnly: true
            - name: cache
              mountPath: /cache
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: tokenfeed-data
            readOnly: true
        - name: tls
          secret:
            secretName: tokenfeed-tls
        - name: cache
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tokenfeed
spec:
  minAvailable: 1
  selector:
    matchLabels:
      app: tokenfeed
