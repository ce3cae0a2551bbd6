#include "kernels/compile/install_advice.h"

#include "tests/support/support.h"

namespace hone::test {
namespace {

TEST(InstallAdvice, NamesThePackageManagerOfTheSystemOrOfItsParent) {
  EXPECT_EQ(command_to_install_compiler("VERSION_ID=\"11\"\nID=debian\n", true),
            "apt-get update && apt-get install g++");
  EXPECT_EQ(command_to_install_compiler("ID=ubuntu\nID_LIKE=debian\n", false),
            "sudo apt-get update && sudo apt-get install g++");
  EXPECT_EQ(command_to_install_compiler("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n", false),
            "sudo dnf install gcc-c++");
  EXPECT_EQ(command_to_install_compiler("ID='manjaro'\nID_LIKE='arch'\n", true), "pacman -S gcc");
}

TEST(InstallAdvice, AnUnknownOrOldSystemIsSentToConda) {
  EXPECT_THAT(command_to_install_compiler("ID=nixos\nBUILD_ID=debian\n", false),
              HasSubstr("conda"));
  EXPECT_THAT(command_to_install_compiler("", true), HasSubstr("conda"));
  EXPECT_THAT(
      command_to_install_compiler("ID=rhel\nID_LIKE=fedora\nPLATFORM_ID=\"platform:el8\"\n", true),
      HasSubstr("conda"));
}

TEST(InstallAdvice, ACompilerThatLacksAnInstructionSetIsCalledOld) {
  EXPECT_THAT(advice_on_old_compiler("g++: error: unrecognized command-line option '-mavxvnni'"),
              HasSubstr("too old"));
  EXPECT_EQ(advice_on_old_compiler("error: 'tile' was not declared in this scope"), "");
}

}  // namespace
}  // namespace hone::test
