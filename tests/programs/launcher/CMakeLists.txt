cmake_minimum_required(VERSION 3.20)
project(launcher C CXX)
add_executable(program main.c work.c shapes.cpp)
