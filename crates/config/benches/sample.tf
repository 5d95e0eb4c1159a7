# A root of ordinary make: variables, locals, calls, resources, templates and a heredoc.
terraform {
  required_version = ">= 1.5"

  backend "s3" {
    bucket = "acme-state"
    key    = "services/billing/terraform.tfstate"
    region = "eu-west-2"
  }

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 5.70"
    }
  }
}

provider "aws" {
  region = var.region

  default_tags {
    tags = local.tags
  }
}

variable "region" {
  description = "The region in which the service and all of its data live."
  type        = string
  default     = "eu-west-2"
}

variable "environment" {
  description = "The name of the environment, which becomes part of every resource's name."
  type        = string

  validation {
    condition     = contains(["development", "staging", "production"], var.environment)
    error_message = "The environment must be development, staging or production."
  }
}

variable "queues" {
  description = "The queues to create, by name."
  type = map(object({
    retention_seconds = optional(number, 345600)
    is_fifo           = optional(bool, false)
  }))
  default = {}
}

locals {
  name  = "billing-${var.environment}"
  zones = [for suffix in ["a", "b", "c"] : "${var.region}${suffix}"]
  tags = {
    Service     = "billing"
    Environment = var.environment
    Owner       = "platform"
  }
}

module "network" {
  source  = "acme/network/aws"
  version = "5.13.0"

  name               = local.name
  cidr               = "10.20.0.0/16"
  availability_zones = local.zones
  private_subnets    = [for index, zone in local.zones : cidrsubnet("10.20.0.0/16", 4, index)]
  single_nat_gateway = var.environment != "production"
}

# Invoices are kept for seven years, and move to cold storage after the first.
resource "aws_s3_bucket" "invoices" {
  bucket        = "${local.name}-invoices"
  force_destroy = var.environment == "development"
}

resource "aws_s3_bucket_lifecycle_configuration" "invoices" {
  bucket = aws_s3_bucket.invoices.id

  rule {
    id     = "archive"
    status = "Enabled"

    transition {
      days          = 365
      storage_class = "GLACIER"
    }

    expiration {
      days = 2557
    }
  }
}

resource "aws_sqs_queue" "work" {
  for_each = var.queues

  name                      = "${local.name}-${each.key}${each.value.is_fifo ? ".fifo" : ""}"
  fifo_queue                = each.value.is_fifo
  message_retention_seconds = each.value.retention_seconds
}

data "aws_iam_policy_document" "worker" {
  statement {
    sid       = "ReadAndWriteInvoices"
    actions   = ["s3:GetObject", "s3:PutObject", "s3:ListBucket"]
    resources = [aws_s3_bucket.invoices.arn, "${aws_s3_bucket.invoices.arn}/*"]
  }

  dynamic "statement" {
    for_each = aws_sqs_queue.work

    content {
      actions   = ["sqs:ReceiveMessage", "sqs:DeleteMessage"]
      resources = [statement.value.arn]
    }
  }
}

resource "aws_iam_role" "worker" {
  name               = "${local.name}-worker"
  assume_role_policy = <<-JSON
    {
      "Version": "2012-10-17",
      "Statement": [
        {
          "Effect": "Allow",
          "Principal": { "Service": "ec2.amazonaws.com" },
          "Action": "sts:AssumeRole"
        }
      ]
    }
  JSON
}

resource "aws_launch_template" "worker" {
  name_prefix   = "${local.name}-"
  instance_type = var.environment == "production" ? "m7g.large" : "t4g.small"
  user_data     = base64encode(templatefile("${path.module}/start.sh.tftpl", { name = local.name }))

  lifecycle {
    create_before_destroy = true
  }
}

output "queue_urls" {
  description = "The URL of each queue, by its name."
  value       = { for name, queue in aws_sqs_queue.work : name => queue.url }
}
