"""The classes of dagster-mssql-bcp, on the SQL Server connector."""
