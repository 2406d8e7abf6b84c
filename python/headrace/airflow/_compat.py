"""The names that Airflow 3 has moved."""

from airflow import __version__

if __version__.startswith("2."):
    from airflow.hooks.base import BaseHook
    from airflow.models import BaseOperator
    from airflow.utils.log.secrets_masker import mask_secret
else:
    from airflow.sdk import BaseHook, BaseOperator
    from airflow.sdk.log import mask_secret

__all__ = ["BaseHook", "BaseOperator", "mask_secret"]
