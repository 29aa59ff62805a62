# One pod with SQLite on a volume, and the starter model.
image:
  repository: registry.example.org/mammoqc
apiTokens: {secretName: mammoqc}
dicom:
  allowedAEs: [PACS]
  allowedAddresses: [192.0.2.10]
  service: {type: LoadBalancer}
