cmake_minimum_required(VERSION 3.16)
project(HoneExamples C CXX)

if(NOT TARGET Hone::hone)
  find_package(Hone REQUIRED)
endif()

add_executable(deploy-c deploy.c)
target_link_libraries(deploy-c PRIVATE Hone::hone)

add_executable(deploy-cpp deploy.cc)
target_link_libraries(deploy-cpp PRIVATE Hone::hone)
