"""What Airflow's list of providers shows."""


def get_provider_info() -> dict[str, object]:
    return {
        "package-name": "headrace",
        "name": "headrace",
        "description": "Moves tables between databases, exactly and all at once",
        "operators": [{"integration-name": "headrace", "python-modules": ["headrace.airflow.operators"]}],
    }
