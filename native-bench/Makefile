CFLAGS ?= -O2 -g
override CFLAGS += -std=gnu11 -D_GNU_SOURCE -Wall -Wextra
override LDLIBS += -lm

ifeq ($(shell $(CC) -E -include openssl/ssl.h - </dev/null >/dev/null 2>&1 && echo found),found)
TLS = tls.c
TLS_LIBS = -lssl -lcrypto
else
$(warning OpenSSL's headers are missing (Debian: libssl-dev). Building without TLS)
TLS = tls-missing.c
endif

NETWORK = system.c bytes.c link.c $(TLS)
HEADERS = $(wildcard *.h)

all: build/server build/floor build/measure

build/server: server.c grpc.c request.c reply.c pacer.c $(NETWORK) $(HEADERS) | build
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) $(TLS_LIBS) $(LDLIBS)

build/floor: floor.c floor-plan.c $(NETWORK) $(HEADERS) | build
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) $(TLS_LIBS) $(LDLIBS)

build/measure: measure.c system.c $(HEADERS) | build
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) $(LDLIBS)

build:
	mkdir -p build

.PHONY: all
