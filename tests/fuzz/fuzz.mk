# `make fuzz` runs each libFuzzer target for FUZZ_SECONDS under AddressSanitizer and UBSan; FUZZ=csv picks one.
# Its corpus, its log and any input that breaks it stay in build/fuzz.

FUZZ ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 30

.PHONY: fuzz fuzz-run

fuzz:
	@vendor/install build fuzz
	@+$(MAKE_IN_PARALLEL) fuzz-run BUILD=build/fuzz CC=clang CXX=clang++ OPTIMIZE="-O1 -g" \
		SANITIZE=address,undefined,fuzzer-no-link

fuzz-run: $(FUZZ:%=fuzz-run-%)

fuzz-run-%: $(BUILD)/%_fuzz
	@mkdir -p $(BUILD)/corpus/$*
	@UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 $< $(BUILD)/corpus/$* -dict=tests/fuzz/words.dict -timeout=10 \
		-max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(BUILD)/$*- 2>$(BUILD)/$*.log || \
		{ tail -n 40 $(BUILD)/$*.log; exit 1; }
	@echo "$*: $$(tail -n 1 $(BUILD)/$*.log)"

.PRECIOUS: $(BUILD)/%_fuzz $(BUILD)/%.c.o
$(BUILD)/%_fuzz: $(BUILD)/tests/fuzz/%_fuzz.c.o $(BUILD)/libtdetl.a
	@$(CXX) $(CXXFLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(LDLIBS) -o $@

-include $(wildcard $(BUILD)/tests/fuzz/*.d)
