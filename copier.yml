_subdirectory: template/project
