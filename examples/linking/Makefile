# PKG_CONFIG_PATH=$(fleetprof --prefix)/lib/pkgconfig make
CPPFLAGS += $(shell pkg-config --cflags fleetprof)
CXXFLAGS += -std=c++17
LDLIBS += $(shell pkg-config --libs fleetprof)

all: primes words
