"""The way of an image through the service.

`intake` stores it. A `worker` decodes it, `scoring` judges it, and `recording` writes the result.
`closing` completes its study. `retention` and `erasing` remove it again. The pipeline calls the
features (studies, review, drift, delivery), and none of them calls the pipeline.
"""
