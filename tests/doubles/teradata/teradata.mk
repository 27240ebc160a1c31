# The Teradata double (an ODBC driver), and the Lua module through which specs call ODBC and libpq.
TERADATA_C := tests/doubles/teradata/c
TERADATA_SHARED := $(TERADATA_C)/native.c $(TERADATA_C)/postgres.c $(TERADATA_C)/native.h
TERADATA_CFLAGS := -D_GNU_SOURCE -DDOUBLES_FOLDER='"$(abspath $(BUILD)/doubles)"' $(shell pkg-config --cflags lua5.4 libpq 2>/dev/null)

lint-c: CFLAGS += $(TERADATA_CFLAGS)

TERADATA_LUA := $(patsubst tests/%,$(BUILD)/%,$(wildcard tests/doubles/teradata/*.lua tests/doubles/teradata/*/*.lua))

TEST_PROGRAMS += $(BUILD)/libteradata_double.so $(BUILD)/teradata_client.so $(TERADATA_LUA)

# Each connection loads all of the double into a Lua state of its own, so it is compiled once, here.
$(TERADATA_LUA): $(BUILD)/%: tests/%
	@mkdir -p $(@D)
	@luac5.4 -o $@ $(abspath $<)

# The interpreter that runs the specs loads both, and is not instrumented, so neither is sanitized.
$(BUILD)/libteradata_double.so: $(TERADATA_C)/handle.c $(TERADATA_C)/entry_points.c $(TERADATA_C)/handle.h \
		$(TERADATA_SHARED)
	@mkdir -p $(@D)
	$(CC) $(filter-out -fsanitize%,$(CFLAGS)) $(TERADATA_CFLAGS) -shared -fPIC -pthread -Wl,-Bsymbolic,-z,nodelete \
		-o $@ $(filter %.c,$^) $(shell pkg-config --libs lua5.4 libpq)

$(BUILD)/teradata_client.so: $(TERADATA_C)/client.c $(TERADATA_SHARED)
	@mkdir -p $(@D)
	$(CC) $(filter-out -fsanitize%,$(CFLAGS)) $(TERADATA_CFLAGS) -shared -fPIC -pthread -o $@ $(filter %.c,$^) \
		$(shell pkg-config --libs libpq) -ldl
