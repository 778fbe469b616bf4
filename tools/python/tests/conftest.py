from hypothesis import settings

# Seeded, so that a failure repeats. `pytest --hypothesis-profile default` tries other cases.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
