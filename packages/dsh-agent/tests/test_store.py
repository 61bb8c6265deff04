import pytest
from dsh_testkit.stores import StoreContract


class TestSqlite(StoreContract):
    @pytest.fixture
    def store_patches(self):
        return []
