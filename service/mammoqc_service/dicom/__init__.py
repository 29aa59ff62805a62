"""The DICOM network protocol. No other package of the service imports pynetdicom.

`server` accepts associations and `client` requests them. Both receive through `receiving`.
"""
