inputs = {
  text = "from the unit"
}
