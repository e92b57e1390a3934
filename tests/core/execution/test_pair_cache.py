import morpho_core as mc


def test_cache_evicts_entries_and_ignores_corruption(tmp_path):
    cache = mc.PairCache(tmp_path / "cache", max_bytes=300_000)
    for number in range(200):
        cache.put_values({str(number): bytes(4000)})
    assert set(cache.get_values(["0", "199"])) == {"199"}
    assert cache.path.stat().st_size < 400_000
    cache.path.write_text("not a database" * 100)
    cache.put_values({"a": b"a"})
    assert cache.get_values(["a"]) == {}
