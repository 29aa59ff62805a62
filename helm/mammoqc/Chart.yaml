apiVersion: v2
name: mammoqc
description: Automatic technical quality control of screening mammograms, beside a PACS
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.27.0-0"
keywords: [dicom, mammography, quality-control]
