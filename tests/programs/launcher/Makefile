CFLAGS = -O2 -g -MMD
CXXFLAGS = $(CFLAGS)

program: main.o work.o shapes.o
	$(CXX) $(CXXFLAGS) $^ -o $@

-include *.d
