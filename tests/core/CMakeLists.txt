cbx_add_unit_test(core settings.cpp thread_loan.cpp)
target_compile_definitions(test_core PRIVATE SETTINGS_PAGE="${PROJECT_SOURCE_DIR}/docs/settings.md")
