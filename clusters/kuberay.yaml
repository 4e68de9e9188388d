# A head without CPUs, GPU workers that scale to zero, and MLflow. For KubeRay 1.6 or later.
# Put in your image, bucket and region. docs/clusters.md has the steps. It has not been run.
apiVersion: v1
kind: ConfigMap
metadata: {name: zslray}
data:
  ZSLRAY_STORAGE: s3://my-bucket/zslray?region=us-west-2
  MLFLOW_ARTIFACTS_DESTINATION: s3://my-bucket/mlflow
  AWS_DEFAULT_REGION: us-west-2
  MLFLOW_TRACKING_URI: http://zslray-mlflow:5000
  MLFLOW_DISABLE_TELEMETRY: "true"
  RAY_USAGE_STATS_ENABLED: "0"
  # A driver can't see workers that have not started, so this tells it of their GPUs.
  ZSLRAY_GPUS: "1"
  ZSLRAY_WAIT_SECONDS: "1800"
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: zslray}
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 600}
  headGroupSpec:
    # Jobs' drivers run here. Training does not.
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        containers:
          - name: head
            image: REGISTRY/zslray:1
            envFrom: [{configMapRef: {name: zslray}}, {secretRef: {name: zslray-bucket}}]
            resources:
              requests: {cpu: "4", memory: 16Gi}
              limits: {cpu: "4", memory: 16Gi}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          containers:
            - name: worker
              image: REGISTRY/zslray:1
              envFrom: [{configMapRef: {name: zslray}}, {secretRef: {name: zslray-bucket}}]
              resources:
                requests: {cpu: "7", memory: 26Gi, nvidia.com/gpu: "1"}
                limits: {cpu: "7", memory: 26Gi, nvidia.com/gpu: "1"}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: zslray-mlflow}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 10Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: zslray-mlflow}
spec:
  # Two servers must not share one SQLite file.
  strategy: {type: Recreate}
  selector: {matchLabels: {app: zslray-mlflow}}
  template:
    metadata: {labels: {app: zslray-mlflow}}
    spec:
      securityContext: {fsGroup: 1000}
      volumes: [{name: database, persistentVolumeClaim: {claimName: zslray-mlflow}}]
      containers:
        - name: mlflow
          image: REGISTRY/zslray:1
          command:
            - mlflow
            - server
            - --host=0.0.0.0
            - --port=5000
            - --workers=2
            - --backend-store-uri=sqlite:////database/mlflow.db
            - --artifacts-destination=$(MLFLOW_ARTIFACTS_DESTINATION)
            # It answers 403 to any other name.
            - --allowed-hosts=zslray-mlflow:5000,localhost:5000,127.0.0.1:5000
          env: [{name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}]
          envFrom: [{configMapRef: {name: zslray}}, {secretRef: {name: zslray-bucket}}]
          volumeMounts: [{name: database, mountPath: /database}]
---
apiVersion: v1
kind: Service
metadata: {name: zslray-mlflow}
spec:
  selector: {app: zslray-mlflow}
  ports: [{port: 5000}]
