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
  EXPECT_EQ(command_to_install_compiler("ID='opensuse-leap'\nID_LIKE='suse opensuse'\n", true),
            "zypper install gcc-c++");
}

TEST(InstallAdvice, AnUnknownSystemIsSentToConda) {
  EXPECT_THAT(command_to_install_compiler("ID=nixos\nBUILD_ID=debian\n", false),
              HasSubstr("conda"));
  EXPECT_THAT(command_to_install_compiler("", true), HasSubstr("conda"));
}

}  // namespace
}  // namespace hone::test
