# @package views.columns
_target_: planum.views.columns.ColumnsView
names: [age, sex]  # columns of the manifest
